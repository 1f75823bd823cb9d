#pragma once

#include <cstdint>

#include "emitters/problem.hpp"
#include "generator/check/operands.hpp"

namespace ptxgen::generator {

/// The least that a launch must do, however it is scheduled.
struct Work {
  std::int64_t bytes = 0;         ///< Every operand once, without its gaps.
  std::int64_t weight_bytes = 0;  ///< The part of those in codes and scales.
  double flops = 0;               ///< Two for each product that is summed.
};

Work work_at(const emitters::Problem& problem, const Sizes& sizes);

}  // namespace ptxgen::generator
