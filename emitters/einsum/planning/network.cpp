#include "emitters/einsum/planning/network.hpp"

#include "emitters/einsum/planning/arithmetic.hpp"
#include "emitters/einsum/planning/problem_sizes.hpp"

namespace ptxgen::emitters {
namespace {

using model::Element;

bool all_inputs_are(const EinsumProblem& problem, Element element) {
  return std::ranges::count(problem.inputs, element, &EinsumOperand::element) == std::ssize(problem.inputs);
}

/// A plan serves every target, so it counts on the atoms of the fastest.
std::vector<Tiling> tilings(const Card& card, const EinsumProblem& problem, bool with_temporary) {
  const auto [sum, parts] = arithmetic_of(problem);
  const int halves = is_complex(problem.output.element) ? 2 : 1;
  const auto rate = [&](double in_cycle) {
    return card.einsum.tiled_share * in_cycle * card.rates.cycles * card.sms / (halves * halves);
  };
  const bool has_parts = parts > 1, is_real = halves == 1;
  const bool all_bf16 = is_real && all_inputs_are(problem, Element::BF16);
  if (has_parts && (all_bf16 || (is_real && all_inputs_are(problem, Element::F16))) &&
      (!with_temporary || problem.round_intermediates))
    return {{rate(card.rates.warpgroup_products)}};

  const Tiling whole{
      .products = rate(sum == Element::F64 ? card.rates.double_products : lane_products(card.rates, sum)),
      .expansion = is_real ? 0.0 : 2 * halves * info(sum).block_bytes};
  if (!has_parts) return {whole};
  const double copy = info(Element::BF16).block_bytes * parts * halves;
  return {whole,
          {.products = rate(card.rates.warpgroup_products / part_products(all_bf16 ? 1 : parts, parts)),
           .is_in_parts = true,
           .input_copy = all_bf16 ? 0 : copy,
           // Two parts take the room of an f32, so a temporary is written as those.
           .temporary_copy = is_real && parts == kPartsOfF16 ? 0 : copy,
           .expansion = is_real ? 0 : copy}};
}

AxisSet axes_of(const EinsumProblem& problem, const EinsumOperand& operand) {
  return AxisSet{operand.axes}.where([&](int axis) {
    return axis != EinsumOperand::kBroadcast &&
           (is_named(problem.axes[axis].extent) || problem.axes[axis].extent.value != 1);
  });
}

}  // namespace

Network network_of(const EinsumProblem& problem) {
  const Card& card = common_card();
  const bool has_complex_input = std::ranges::any_of(problem.inputs, model::is_complex, &EinsumOperand::element);
  Network network{
      .card = &card,
      .output = axes_of(problem, problem.output),
      .output_bytes = info(problem.output.element).block_bytes,
      .temporary_bytes = info(temporary_element(problem, arithmetic_of(problem), has_complex_input)).block_bytes,
      .of_inputs = tilings(card, problem, false),
      .with_temporary = tilings(card, problem, true),
      .is_complex = is_complex(problem.output.element)};
  for (const auto& [label, extent] : problem.axes) {
    network.extents.push_back(
        static_cast<double>(is_named(extent) ? problem.variables[extent.variable].typical : extent.value));
  }
  for (const EinsumOperand& input : problem.inputs) {
    network.inputs.push_back(axes_of(problem, input));
    network.input_bytes.push_back(info(input.element).block_bytes);
  }
  return network;
}

}  // namespace ptxgen::emitters
