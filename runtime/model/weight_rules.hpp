// The rules that a weight's bytes must meet, so that every weight decodes to a finite f32.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "runtime/model/weight_format.hpp"

namespace ptxgen::model {

/// One [n, k] matrix, whose buffers have the right lengths.
struct MatrixBytes {
  std::span<const std::byte> codes;
  std::span<const std::byte> scales;
  std::string_view suffix;  ///< What follows "w" and "scales" in the names of its operands.
};

/// Throws Status::BadWeights, naming the first bad element; scales are examined before codes.
void check_values(const WeightGeometry& geometry, const MatrixBytes& matrix);

}  // namespace ptxgen::model
