// The rules that a weight's bytes must meet, so that every weight decodes to a finite f32.
#pragma once

#include <cstddef>
#include <span>

#include "runtime/model/weight_format.hpp"

namespace ptxgen::model {

/// Throws Status::BadWeights, naming the first bad element; scales are examined before codes. `scales` is empty for a
/// format without a plane of them. Neither buffer needs any alignment.
void check_weights(const WeightGeometry& geometry, std::span<const std::byte> codes, std::span<const std::byte> scales);

}  // namespace ptxgen::model
