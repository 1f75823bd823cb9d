#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "emitters/kit/extent.hpp"
#include "emitters/kit/pins.hpp"
#include "emitters/linear/stages.hpp"
#include "runtime/model/weight_format.hpp"

namespace ptxgen::emitters {

/// Several matrices of weights, of which each row of x meets `slots`. y is then [m, slots, n].
struct WeightStack {
  std::int64_t matrices = 1;
  std::int64_t slots = 1;  ///< m.max * slots is below 2^31, and so is matrices * n.max.
  bool routed = false;     ///< The operand `ids` names each slot's matrix. If not, slot i has matrix i.
  bool x_per_slot = true;  ///< x is [m, slots, k].
};

/// How far a float x may be rounded. docs/accuracy.md has the bounds.
enum class Precision : std::uint8_t { Exact, Default, Half, Int8 };
inline constexpr auto kPrecisionNames = std::to_array<std::string_view>({"exact", "default", "half", "int8"});

/// y[m, n] = x[m, k] times the transpose of w[n, k].
struct LinearProblem {
  static constexpr std::string_view kName = "linear";
  static constexpr PartKind kParts = PartKind::Rows;

  Extent m;  ///< `max` is at least 1.
  Extent n;
  Extent k;  ///< `max` is a multiple of the format's block, also when ranged.
  model::WeightFormat weight;
  model::Element input = model::Element::F32;
  model::Element output = model::Element::F32;
  std::optional<std::int64_t> x_stride;  ///< At least k.max, in whole blocks of the input; absent for dense rows.
  std::optional<std::int64_t> y_stride;  ///< At least n.max; absent for dense rows.
  /// The strides above then lead from one slot's row to the next.
  std::optional<WeightStack> stack;
  std::vector<OutputStage> stages;           ///< In the order in which they run.
  Precision precision = Precision::Default;  ///< Only float input has another.

  std::int64_t matrices() const { return stack ? stack->matrices : 1; }
  std::int64_t slots() const { return stack ? stack->slots : 1; }
  std::int64_t x_slots() const { return stack && stack->x_per_slot ? stack->slots : 1; }
  bool routed() const { return stack && stack->routed; }

  bool is_exact() const { return precision == Precision::Exact; }
  bool may_round_x() const { return precision >= Precision::Half; }
  /// Long sums are added in runs, which are this many times shorter than the default bound needs.
  int run_shortening() const { return is_exact() ? 16 : 1; }

  /// Null if there is no such stage.
  template <class Stage>
  const Stage* find() const {
    const auto found =
        std::ranges::find_if(stages, [](const OutputStage& s) { return std::holds_alternative<Stage>(s); });
    return found == stages.end() ? nullptr : &std::get<Stage>(*found);
  }

  template <class Stage>
  bool has() const {
    return find<Stage>() != nullptr;
  }

  /// The sets of weights that meet the same x: one, or with a gate the up *branch* and then the gate's.
  int branches() const { return has<Gate>() ? 2 : 1; }

  /// The columns that share a scale of `x_scales`, f32 [m, ceil(k / columns)]; 0 if there is no such operand.
  std::int64_t x_scale_columns() const { return weight.x_scale_columns(input); }
};

/// The operand that holds a plane of a branch.
inline std::string operand_name(const model::Plane& plane, int branch) {
  return std::string{plane.name()}.append(branch == 0 ? "" : model::kGateSuffix);
}

}  // namespace ptxgen::emitters
