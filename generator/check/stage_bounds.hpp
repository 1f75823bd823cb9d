// Activations, gates and sums in f64, for linears and elementwise operations. Each carries a bound through its formula,
// at the steepest slope.
#pragma once

#include "emitters/linear/stages.hpp"

namespace ptxgen::generator {

/// A result before it is rounded to the output's type.
struct Bounded {
  double exact = 0;
  double bound = 0;
};

Bounded plus(Bounded value, double addend);
Bounded activate(emitters::Activation::Function function, Bounded value);
Bounded gated(const emitters::Gate& gate, Bounded up, Bounded of_gate);

}  // namespace ptxgen::generator
