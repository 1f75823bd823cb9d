// Validated, normalised requests. Nothing that takes one checks user input again.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "emitters/einsum/problem.hpp"
#include "runtime/model/element.hpp"
#include "runtime/model/requirements.hpp"
#include "runtime/model/weight_format.hpp"

namespace ptxgen::emitters {

using model::kWorkspaceAlignment;

/// Schedules are chosen for a card with this many multiprocessors, and are right on any.
inline constexpr int kTypicalSms = 132;

/// A size that is fixed at `max`, or given at launch and at most `max`. Below 2^31.
struct Extent {
  std::int64_t max = 0;
  bool ranged = false;
};

/// Several matrices of weights, of which each row of x meets `slots`. y is then [m, slots, n].
struct WeightStack {
  std::int64_t matrices = 1;
  std::int64_t slots = 1;  ///< m.max * slots is below 2^31, and so is matrices * n.max.
  bool routed = false;     ///< The operand `ids` names each slot's matrix. If not, slot i has matrix i.
  bool x_per_slot = true;  ///< x is [m, slots, k].
};

/// y = silu(min(g, limit)) * clamp(u, -limit, limit), where u is the product with `w` and g that with `w_gate`.
struct Gate {
  std::optional<float> limit;  ///< Positive and finite.
};

/// y[m, n] = x[m, k] times the transpose of w[n, k].
struct LinearProblem {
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
  bool bias = false;
  std::optional<Gate> gate;  ///< Never with a bias.

  std::int64_t matrices() const { return stack ? stack->matrices : 1; }
  std::int64_t slots() const { return stack ? stack->slots : 1; }
  std::int64_t x_slots() const { return stack && stack->x_per_slot ? stack->slots : 1; }
  bool routed() const { return stack && stack->routed; }
  bool has_float_weights() const { return is_linear_float(info(weight.kind).codes); }
  /// The operands of codes: `w`, and perhaps `w_gate`.
  int planes() const { return gate ? 2 : 1; }

  /// The columns that share a scale of `x_scales`, f32 [m, ceil(k / columns)]; 0 if there is no such operand.
  std::int64_t x_scale_columns() const {
    if (input != model::Element::E4M3 || weight.kind == model::WeightKind::Fp8) return 0;
    return weight.kind == model::WeightKind::BlockFp8 ? weight.scales->columns : 128;
  }
};

/// Float x[m, k] to y[m, k], which is Q8_1, or E4M3 with the f32 `y_scales` [m, ceil(k / block)].
struct QuantizeProblem {
  Extent m;
  Extent k;  ///< For Q8_1, `max` is a multiple of 32.
  model::Element input = model::Element::F32;
  model::Element output = model::Element::Q8_1;
  std::int64_t block = 128;          ///< For E4M3.
  bool power_of_two_scales = false;  ///< For E4M3.
};

struct Problem {
  std::string name;
  std::vector<std::string> tensors;
  std::int64_t align = 16;  ///< A power of two. Each operand is also aligned to its own element.
  std::variant<LinearProblem, QuantizeProblem, EinsumProblem> operation;
};

}  // namespace ptxgen::emitters
