// The types in which an einsum is computed, which follow from those of its operands.
#pragma once

#include <algorithm>

#include "emitters/einsum/problem.hpp"
#include "emitters/kit/card.hpp"

namespace ptxgen::emitters {

struct Arithmetic {
  /// Of sums, or of either half of complex ones. Integers wrap, so the output's own type is wide enough.
  model::Element sum = model::Element::F32;
  /// How many bf16 parts stand for an f32 within the bound on accuracy; 1 if numbers must stay whole.
  int parts = 1;
};

/// The parts that hold all of an f32, and all of an f16.
inline constexpr int kPartsOfF32 = 3, kPartsOfF16 = 2;

/// Part i of one factor meets part j of the other only if i + j is below the parts of the longer, since the other
/// products are as small as what the parts leave out. This many remain.
constexpr int part_products(int a_parts, int b_parts) {
  int count = 0;
  for (int i = 0; i < a_parts; ++i) count += std::min(b_parts, std::max(a_parts, b_parts) - i);
  return count;
}

/// The most terms that FMAs add one after another. Even if all round the same way, their sum stays well within the
/// bound on accuracy.
constexpr int longest_lane_run(model::Element sum) { return sum == model::Element::F32 ? 2048 : 8192; }

Arithmetic arithmetic_of(const EinsumProblem& problem);

/// Of a step's result, by whether it has a complex operand.
model::Element temporary_element(const EinsumProblem& problem, const Arithmetic& arithmetic, bool is_complex);

/// In which the slices of a sum are added up. If it is the output's type, they are added there.
model::Element carry_element(const EinsumProblem& problem);

/// What a multiprocessor adds in a cycle without its tensor cores.
double lane_products(const Rates& rates, model::Element sum);

}  // namespace ptxgen::emitters
