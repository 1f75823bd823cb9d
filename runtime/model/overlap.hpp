#pragma once

#include <cstdint>
#include <span>

namespace ptxgen::model {

enum class Overlap : std::uint8_t {
  None,
  Found,
  Undecided,  ///< The question is a knapsack problem, and the search for an answer is bounded.
};

/// Whether two elements of an array have one address. Strides are positive, and all numbers are at most 2^46.
Overlap self_overlap(std::span<const std::int64_t> shape, std::span<const std::int64_t> strides);

}  // namespace ptxgen::model
