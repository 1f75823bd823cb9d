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

/// x becomes x / sqrt(mean(x^2) + epsilon) * norm_weight. `input` and `x_stride` describe x before the norm, since
/// `core_of` makes the problem's own describe the normed x.
struct Norm {
  float epsilon;
  model::Element input;
  std::optional<std::int64_t> x_stride;
};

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
  std::optional<Norm> norm;
  std::vector<OutputStage> stages;           ///< In the order in which they run.
  Precision precision = Precision::Default;  ///< Only float input has another.

  std::int64_t matrices() const { return stack ? stack->matrices : 1; }
  std::int64_t slots() const { return stack ? stack->slots : 1; }
  std::int64_t x_slots() const { return stack && stack->x_per_slot ? stack->slots : 1; }
  std::int64_t y_slots() const { return has<Combine>() ? 1 : slots(); }
  bool routed() const { return stack && stack->routed; }

  bool is_exact() const { return precision == Precision::Exact; }
  bool may_round_x() const { return precision >= Precision::Half; }
  /// Whether an x of 8-bit integers can meet the weights as they are.
  bool has_integer_codes() const {
    return has_blocks(weight.kind) || info(weight.kind).scale_key == model::ScaleKey::Group;
  }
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

  Gate::Layout gate_layout() const { return has<Gate>() ? find<Gate>()->layout : Gate::Layout::Apart; }
  /// How many branches lie in one matrix of an operand, which then has that many times n rows.
  int branches_in_matrix() const { return gate_layout() == Gate::Layout::Apart ? 1 : 2; }
  /// 2 if the operands of weights have `_gate` twins.
  int weight_sets() const { return branches() / branches_in_matrix(); }
  /// From one of a branch's rows in its operand to the next.
  int row_step() const { return gate_layout() == Gate::Layout::Interleaved ? 2 : 1; }

  /// The columns that share a scale of `x_scales`, f32 [m, ceil(k / columns)]; 0 if there is no such operand.
  std::int64_t x_scale_columns() const { return weight.x_scale_columns(input); }
};

/// Linears on one x, such as a layer's queries, keys and values.
struct LinearSetProblem {
  static constexpr std::string_view kName = "linears";
  static constexpr bool kIsUntuned = true;

  /// They differ only in `weight`, `n`, `y_stride` and a bias, and have no stack and no other stage. Only m is ranged.
  std::vector<LinearProblem> parts;

  /// The set's name for a part's operand or scalar.
  static std::string name_in_set(const std::string& name, std::size_t part) {
    return name == "x" || name == "norm_weight" ? name : name + std::to_string(part);
  }
};

/// An operand of the first set of weights, or its twin.
inline std::string operand_name(std::string_view name, int set) {
  return std::string{name}.append(set == 0 ? "" : model::kGateSuffix);
}
inline std::string operand_name(const model::Plane& plane, int set) { return operand_name(plane.name(), set); }

/// Those of all its stages, twins included.
inline std::vector<StageOperand> stage_operands(const LinearProblem& problem) {
  std::vector<StageOperand> all;
  for (const OutputStage& stage : problem.stages) {
    const std::optional<StageOperand> own = operand_of(stage);
    if (!own) continue;
    const int sets = own->shape == StageOperand::Shape::WeightRows ? problem.weight_sets() : 1;
    for (int set = 0; set < sets; ++set) all.push_back({operand_name(own->name, set), own->shape});
  }
  return all;
}

}  // namespace ptxgen::emitters
