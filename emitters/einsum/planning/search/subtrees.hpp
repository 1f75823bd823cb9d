// The best order for a few tensors, and a tree made better by finding that for one part of it after another.
#pragma once

#include <cstdint>
#include <random>

#include "emitters/einsum/planning/search/pairs.hpp"

namespace ptxgen::emitters {

/// The standard fixes this engine's numbers, but not those of its distributions, so only the engine is used.
using SearchRandom = std::mt19937_64;

inline constexpr int kMostExactOperands = 12;

/// For a network of at most `kMostExactOperands` inputs.
Nodes exact_order(const PairCosts& costs);

/// Reorders subtrees until that gains no more, or `effort` is spent. It is counted in pairs that were rated.
void reconfigure(Nodes& nodes, const PairCosts& costs, SearchRandom& random, std::int64_t& effort);

}  // namespace ptxgen::emitters
