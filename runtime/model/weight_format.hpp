#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "runtime/model/element.hpp"

namespace ptxgen::model {

enum class WeightKind : std::uint8_t { BlockFp8, Fp4Planar, Q4_K };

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

}  // namespace ptxgen::model
