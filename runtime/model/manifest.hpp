// All that a launch needs, as data.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime/model/element.hpp"
#include "runtime/model/expression.hpp"
#include "runtime/model/weight_format.hpp"

namespace ptxgen::model {

/// A size that is given at launch.
struct Variable {
  std::string name;
  std::int64_t min = 0;
  std::int64_t max = 0;
  std::int64_t multiple_of = 1;
};

enum class OperandRole : std::uint8_t { Input, Weight, Output };

struct Operand {
  std::string name;
  OperandRole role = OperandRole::Input;
  Element element = Element::F32;
  std::vector<Expr> shape;    ///< In values.
  std::vector<Expr> strides;  ///< In values, one per axis.
  std::int64_t alignment = 16;
};

/// One kernel parameter.
struct Argument {
  enum class Kind : std::uint8_t { Operand, Workspace, U32, U64 };

  Kind kind = Kind::Operand;
  int operand = 0;  ///< For Kind::Operand, an index into the kernel's operands.
  Expr value;       ///< A pointer's offset in bytes, or the integer.
};

/// One launch. It is skipped if its grid is empty.
struct Step {
  std::string entry;
  std::array<Expr, 3> grid{1, 1, 1};
  std::array<int, 3> block{1, 1, 1};
  int shared_bytes = 0;
  /// The entry waits for the previous kernel itself, having read only weights, so it may be launched as a
  /// programmatic dependent if those are constant.
  bool dependent_launch = false;
  std::vector<Argument> arguments;
};

struct Variant {
  Expr guard = 1;
  std::string route;     ///< The skeleton: "plain", "skinny".
  std::string schedule;  ///< For people.
  Expr workspace_bytes;
  std::vector<Step> steps;
};

/// A kernel's code for one target. A plan is the first variant whose guard holds.
struct Code {
  std::string target;
  std::string file;     ///< Relative to the manifest.
  int ptx_version = 0;  ///< 10 * major + minor.
  std::vector<Variant> variants;
};

/// The geometry of a linear's weights, by which they are admitted.
struct Weights {
  WeightFormat format;
  Expr n;
  Expr k;
};

struct Kernel {
  std::string name;
  std::string op;
  std::vector<std::string> tensors;
  std::vector<Variable> variables;
  std::vector<Operand> operands;
  std::optional<Weights> weights;
  std::vector<Code> code;
};

struct Manifest {
  std::vector<Kernel> kernels;
};

}  // namespace ptxgen::model
