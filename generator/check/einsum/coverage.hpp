#pragma once

#include <vector>

#include "generator/check/einsum/operands.hpp"

namespace ptxgen::generator {

/// The sizes at which an einsum is checked. Its variants differ in what they assume to be aligned, so named extents are
/// 0, least, odd and multiples of 16, and each is also long, as far as `products` multiplications in all allow. Dynamic
/// strides are dense, column-major, padded and negative. A problem with no variables gets one empty entry.
std::vector<Sizes> covering_sizes(const emitters::EinsumProblem& problem, double products);

}  // namespace ptxgen::generator
