// Chooses the sizes at which a ranged kernel is checked.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "emitters/problem.hpp"
#include "generator/check/operands.hpp"
#include "runtime/model/manifest.hpp"

namespace ptxgen::generator {

/// The first variant whose guard holds.
std::optional<std::size_t> variant_at(std::span<const model::Variable> variables,
                                      std::span<const model::Variant> variants, const Sizes& sizes);

/// The largest value that the variable can take up to `limit`, or else its least.
std::int64_t largest_up_to(const model::Variable& variable, std::int64_t limit);

/// What a check at some sizes takes.
struct Effort {
  std::int64_t bytes = 0;
  double products = 0;
};

/// What checkers give as their `covering_sizes`: both sides of each guard's edge, with the other variables small; each
/// variable at its least; and each at its largest, or as near to that as `products` allows. Edges are left out only
/// where the operands would take gigabytes more than at the least sizes.
std::vector<Sizes> sizes_at_edges(std::span<const model::Variable> variables, std::span<const model::Variant> variants,
                                  double products, const std::function<Effort(const Sizes&)>& effort);

}  // namespace ptxgen::generator
