// A kernel evaluated at given sizes. Nothing here needs a GPU.
//
// `values` always holds one value for each of the kernel's variables, in their order. A wrong count, or a value outside
// its variable's range, throws Status::InvalidArgument.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "runtime/model/manifest.hpp"

namespace ptxgen::model {

using Values = std::span<const std::int64_t>;

/// Where an operand's values lie.
struct Layout {
  std::vector<std::int64_t> shape;
  std::vector<std::int64_t> strides;
  std::int64_t bytes = 0;   ///< From the lowest addressed byte to the highest, gaps included; 0 for an empty shape.
  std::int64_t origin = 0;  ///< How many of those lie below element [0, ..., 0]; 0 unless a stride is negative.
};

/// A TensorMap's shape and strides, in the types that the driver takes.
struct PlannedTensor {
  std::array<std::uint64_t, kMaxTensorRank> shape{};
  std::array<std::uint64_t, kMaxTensorRank - 1> strides{};
};

struct PlannedStep {
  std::size_t index = 0;  ///< In the variant's steps.
  std::array<std::uint32_t, 3> grid{};
  std::vector<std::int64_t> arguments;  ///< Each argument's `value`.
  std::vector<PlannedTensor> tensors;   ///< One for each argument with a tensor map.
};

/// Plain data: it holds no address and owns nothing on a device.
struct Plan {
  std::vector<Layout> operands;
  BankGeometry weights;     ///< It has no parts if the kernel has no weights.
  std::size_t variant = 0;  ///< In the code's variants.
  std::int64_t workspace_bytes = 0;
  std::vector<PlannedStep> steps;  ///< With loops expanded, and without those whose grid is empty.
};

inline constexpr std::int64_t kMaxOperandBytes = std::int64_t{1} << 46;

/// Bounds the memory and time of a plan whose loops depend on launch variables.
inline constexpr std::int64_t kMaxLaunches = 1 << 20;

/// How many values an operand that is not empty spans below element [0, ..., 0], and from there on.
struct OperandReach {
  Expr below;
  Expr above;
};
OperandReach reach_of(const std::vector<Expr>& shape, const std::vector<Expr>& strides);

/// Whether each stride is a launch variable. A launch must then check that an output does not overlap itself, which the
/// generator has done for all others.
bool has_launch_strides(const Operand& operand);

/// One for each operand.
std::vector<Layout> operand_layouts(const Kernel& kernel, Values values);

/// The kernel's view, in values. Throws Status::NotFound if it has none.
std::vector<std::int64_t> view_strides(const Kernel& kernel, Values values);

/// Enough for whichever of the kernel's targets a device picks.
std::int64_t workspace_bytes(const Kernel& kernel, Values values);

/// Throws Status::InvalidArgument if the kernel has no weight format. Only the variables that the geometry depends on
/// are checked.
BankGeometry weight_geometry(const Kernel& kernel, Values values);

/// Whether some launch with this value of the variable `m` may take that variant. Without such a variable, any may.
bool may_serve_rows(const Kernel& kernel, const Code& code, std::size_t variant, std::int64_t m);

Plan make_plan(const Kernel& kernel, const Code& code, Values values, int sm_count);

}  // namespace ptxgen::model
