// A sample of the outputs of a linear or a quantize, each with its exact value and its bound.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "generator/check/reference.hpp"

namespace ptxgen::generator {

/// Both take about `budget` products.
std::vector<Reference::Expected> expect_linear(const emitters::LinearProblem& linear, const Layouts& layouts,
                                               const Operands& operands, std::int64_t budget);
std::vector<Reference::Expected> expect_quantize(const emitters::QuantizeProblem& quantize, const Matrix& x,
                                                 const Bytes& bytes, std::int64_t budget);

/// What keeping and judging one output costs. It bounds the memory when k is small.
inline constexpr std::int64_t kProductsPerOutput = 64;
/// However small the budget.
inline constexpr std::int64_t kFewestPerAxis = 16;

inline std::vector<std::int64_t> sample_axis(std::int64_t count, std::int64_t wanted) {
  return sample_indices(count, std::max(wanted, kFewestPerAxis));
}

inline double largest_magnitude(std::span<const double> values) {
  double largest = 0;
  for (const double value : values) largest = std::max(largest, std::abs(value));
  return largest;
}

}  // namespace ptxgen::generator
