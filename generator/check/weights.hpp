// Weights in any format, for the checkers: random ones, and their values.
#pragma once

#include "generator/check/operands.hpp"
#include "generator/check/random.hpp"
#include "runtime/model/weight_format.hpp"

namespace ptxgen::generator {

/// One that admission accepts.
Bytes random_plane(model::PlaneRole role, const Matrix& plane, Random& random);

/// The planes of a stack of matrices, or with a `set` of 1 their twins.
struct WeightSet {
  const model::WeightFormat& format;
  std::int64_t k;
  std::int64_t matrices = 1;
  int set = 0;
};

/// With every scale applied.
std::vector<double> weight_row(const WeightSet& weights, const Layouts& layouts, const Operands& operands,
                               std::int64_t matrix, std::int64_t row);

}  // namespace ptxgen::generator
