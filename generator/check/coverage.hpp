// Chooses the sizes at which a ranged kernel is checked.
#pragma once

#include <cstddef>
#include <cstdint>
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

/// Sizes on both sides of each guard's edge, with the other variables small; each variable at its least; and each at
/// its largest, or as near to that as `products` multiplications allow. Edges are left out only where the operands
/// would take gigabytes more than at the least sizes. A kernel with no variables gets one empty entry. An einsum has
/// rules of its own, in einsum_coverage.hpp.
std::vector<Sizes> covering_sizes(const emitters::Problem& problem, std::span<const model::Variable> variables,
                                  std::span<const model::Variant> variants, double products);

}  // namespace ptxgen::generator
