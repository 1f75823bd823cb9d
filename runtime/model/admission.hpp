// The rules that a weight's bytes must meet, so that every weight decodes to a finite f32.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "runtime/model/weight_format.hpp"

namespace ptxgen::model {

/// Throws Status::BadWeights, naming the first bad element; scales are examined before codes. `scales` is empty for a
/// format without a plane of them. Neither buffer needs any alignment.
void check_weights(const WeightGeometry& geometry, std::span<const std::byte> codes, std::span<const std::byte> scales);

/// XXH3-64 of the codes followed by the scales. It tells weights apart in diagnostics, and is no signature.
std::uint64_t fingerprint(std::span<const std::byte> codes, std::span<const std::byte> scales);

}  // namespace ptxgen::model
