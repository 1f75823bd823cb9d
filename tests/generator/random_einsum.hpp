// Random einsum specs, for the property test.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "generator/check/operands.hpp"
#include "generator/check/random.hpp"

namespace ptxgen::test {

struct RandomEinsum {
  std::string keys;        ///< Of the kernel, as in a spec.
  generator::Sizes sizes;  ///< Every launch variable.
};

struct EinsumRecipe {
  std::vector<std::int64_t> extents;  ///< One for each label.
  std::int64_t inputs = 1;
  bool sum_first_label = false;
  bool keep_all_labels = false;
  bool tight_workspace = false;
  /// The first two inputs have rows, columns and a sum in the first three labels. Any other is a factor on the result.
  bool product = false;
  /// Complex and mixed types, conjugates, accumulation, dynamic strides of the output, and paths.
  bool mixes_types = false;
};

/// Draws all that the recipe leaves open: the equation, the type, strides, names, alignment and route.
RandomEinsum random_einsum(const EinsumRecipe& recipe, generator::Random& random);

}  // namespace ptxgen::test
