#pragma once

#include <cstdint>
#include <functional>

#include "generator/check/reference.hpp"

namespace ptxgen::generator {

/// Holds the outputs, which were poisoned before the launch and are laid end to end, against the reference.
using Judge = std::function<Verdict(ByteView output)>;

/// Computes the reference of the problem's operation, in about `budget` products.
Judge make_judge(const emitters::Problem& problem, const Sizes& sizes, const Operands& operands,
                 std::int64_t budget = Reference::kDefaultBudget);

}  // namespace ptxgen::generator
