// An einsum as the choice of an order sees it: shapes at their typical sizes, and what products of them cost.
#pragma once

#include "emitters/einsum/planning/axis_set.hpp"
#include "emitters/einsum/problem.hpp"
#include "emitters/kit/card.hpp"

namespace ptxgen::emitters {

/// One way to multiply two tensors in tiles.
struct Tiling {
  double products = 1;  ///< In a microsecond.
  bool is_in_parts = false;
  /// Bytes of scratch for each value: to copy an input, to copy a temporary, and to expand the smaller operand of a
  /// complex product.
  double input_copy = 0, temporary_copy = 0, expansion = 0;

  bool has_copies() const { return input_copy + temporary_copy + expansion > 0; }
};

struct Network {
  const Card* card = &common_card();
  std::vector<double> extents;
  std::vector<AxisSet> inputs;  ///< Without axes of extent 1, which join nothing and need no sum.
  AxisSet output;

  /// Of one value.
  std::vector<int> input_bytes;
  int output_bytes = 4, temporary_bytes = 4;
  /// The ways to multiply two inputs, and those for a pair with a temporary in it.
  std::vector<Tiling> of_inputs, with_temporary;
  bool is_complex = false;

  int input_count() const { return static_cast<int>(inputs.size()); }
};

Network network_of(const EinsumProblem& problem);

}  // namespace ptxgen::emitters
