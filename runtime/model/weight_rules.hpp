// The rules that a weight's bytes must meet, so that every weight decodes to a finite f32.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "runtime/model/weight_format.hpp"

namespace ptxgen::model {

/// One [n, k] matrix.
struct MatrixBytes {
  /// One for each plane of the format, of the right length.
  std::span<const std::span<const std::byte>> planes;
  std::string_view suffix;  ///< What follows the planes' names in those of its operands.

  std::span<const std::byte> codes() const { return planes.front(); }
};

/// Throws Status::BadWeights, naming the first bad element; scales are examined before codes.
void check_values(const WeightGeometry& geometry, const MatrixBytes& matrix);

}  // namespace ptxgen::model
