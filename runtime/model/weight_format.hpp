#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/model/element.hpp"

namespace ptxgen::model {

enum class WeightKind : std::uint8_t { BlockFp8, Fp4Planar, Q4_K, Fp8, Q5_K, Q6_K, Q4_0, Q5_0, Q5_1, Q8_0, BF16, F16 };

/// A plane of scales beside the codes: one scale for each `rows` x `columns` weights, with ragged edges.
struct ScalePlane {
  Element element = Element::UE8M0;
  std::int64_t rows = 1;
  std::int64_t columns = 1;

  bool operator==(const ScalePlane&) const = default;
};

struct WeightFormat {
  WeightKind kind = WeightKind::Q4_K;
  std::optional<ScalePlane> scales;  ///< Planar formats only. `fp4_planar` always has {UE8M0, 1, 32}.

  bool operator==(const WeightFormat&) const = default;
};

struct WeightInfo {
  std::string_view name;  ///< As in specs and manifests: "block_fp8".
  Element codes;
  int k_multiple;
};

const WeightInfo& info(WeightKind kind);
std::optional<WeightKind> find_weight_kind(std::string_view name);

/// Whether its rows are runs of blocks that hold their own scales.
bool is_gguf(WeightKind kind);

/// With the scales that a spec gets unless it names others.
WeightFormat default_format(WeightKind kind);

/// Whether a linear with such weights can have such an x.
bool takes_input(WeightKind kind, Element input);

/// The most that a linear's m, n or k can be.
inline constexpr std::int64_t kMaxLinearSize = (std::int64_t{1} << 31) - 1;

/// Whether the kind has the scales that `format` gives it.
bool is_valid(const WeightFormat& format);

/// The weights of one linear. Kernels with equal geometries read the same bytes in the same way.
struct WeightGeometry {
  WeightFormat format;
  std::int64_t n = 0;
  std::int64_t k = 0;
  std::int64_t matrices = 1;  ///< Of [n, k], one after the other: a linear's experts or groups.
  bool gated = false;         ///< There is a second set of codes and scales, of the same sizes.

  std::int64_t code_bytes() const;
  std::int64_t scale_bytes() const;  ///< 0 without a plane of scales.

  /// For people: "block_fp8 [512, 4096] with ue8m0 scales per 128 x 128".
  std::string text() const;

  bool operator==(const WeightGeometry&) const = default;
};

}  // namespace ptxgen::model
