#pragma once

#include <cstdint>
#include <functional>

#include "generator/check/reference.hpp"

namespace ptxgen::generator {

/// Holds an output that was poisoned before the launch against the reference.
using Judge = std::function<Verdict(ByteView output)>;

/// Computes the reference of the problem's operation, in about `budget` products.
Judge make_judge(const emitters::Problem& problem, const Sizes& sizes, const Operands& operands,
                 std::int64_t budget = Reference::kDefaultBudget);

}  // namespace ptxgen::generator
