#include "emitters/einsum/planning/arithmetic.hpp"

namespace ptxgen::emitters {

using model::Element;

Arithmetic arithmetic_of(const EinsumProblem& problem) {
  if (is_integer(problem.output.element)) return {problem.output.element};
  bool has_16_bits = false;
  for (std::size_t i = 0; i < problem.operands(); ++i) {
    const Element real = real_element(problem.operand(i).element);
    if (real == Element::F64) return {real};
    has_16_bits |= real != Element::F32;
  }
  return {Element::F32, has_16_bits ? kPartsOfF16 : kPartsOfF32};
}

Element temporary_element(const EinsumProblem& problem, const Arithmetic& arithmetic, bool is_complex) {
  if (problem.round_intermediates) return problem.inputs[0].element;
  return is_complex ? complex_element(arithmetic.sum) : arithmetic.sum;
}

Element carry_element(const EinsumProblem& problem) {
  const Element sum = arithmetic_of(problem).sum;
  return is_complex(problem.output.element) ? complex_element(sum) : sum;
}

double lane_products(const Rates& rates, model::Element sum) {
  if (sum == model::Element::F32) return rates.lane_products;
  if (sum == model::Element::F64) return rates.double_lane_products;
  return rates.lane_products / (sum == model::Element::I64 || sum == model::Element::U64 ? 8 : 2);
}

}  // namespace ptxgen::emitters
