// An index program as a batch of matrix products: out[rows, columns] = a[rows, depth] b[columns, depth].
#pragma once

#include <optional>

#include "emitters/einsum/planning/index_program.hpp"

namespace ptxgen::emitters {

struct Contraction {
  int a = 0, b = 1;  ///< The two inputs that move along the sum.
  /// The others, which multiply finished sums.
  std::vector<int> factors;
  /// Numbers of axes. Only the batch may be empty.
  std::vector<int> rows, columns, depth, batch;

  /// With a and b exchanged.
  Contraction mirrored() const { return {b, a, factors, columns, rows, depth, batch}; }
};

std::optional<Contraction> as_contraction(const IndexProgram& program);

}  // namespace ptxgen::emitters
