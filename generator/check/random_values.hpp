// Random matrices of each kind of operand, the same on every host.
#pragma once

#include "generator/check/operands.hpp"
#include "generator/check/random.hpp"

namespace ptxgen::generator {

// Those that admission accepts.
Bytes random_codes(const Matrix& w, Random& random);
Bytes random_scales(const Matrix& scales, Random& random);

// With `beyond_f16`, some rows are far too large or too small to survive a pass through f16. The gaps between rows and
// Q8_1's sums are poisoned.
Bytes random_activations(const Matrix& x, bool beyond_f16, Random& shared);
Bytes random_x_scales(const Matrix& scales, bool beyond_f16, Random& shared);

Bytes random_bias(const Matrix& bias, Random& shared);

}  // namespace ptxgen::generator
