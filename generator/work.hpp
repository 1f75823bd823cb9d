#pragma once

#include <cstdint>
#include <optional>

#include "emitters/problem.hpp"
#include "generator/check/operands.hpp"

namespace ptxgen::generator {

/// The least that a launch must do, however it is scheduled.
struct Work {
  std::int64_t bytes = 0;         ///< Every operand once, without its gaps.
  std::int64_t weight_bytes = 0;  ///< The part of those in codes and scales.
  double flops = 0;               ///< Two for each product that is summed.
};

/// Of a linear's experts only those count that its ids name: `named`, or else as many as they can.
Work work_at(const emitters::Problem& problem, const Sizes& sizes, std::optional<std::int64_t> named = std::nullopt);

}  // namespace ptxgen::generator
