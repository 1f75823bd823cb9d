// The search for an order of contraction. It uses no clock, and only arithmetic that rounds alike on every host.
#pragma once

#include <limits>

#include "emitters/einsum/planning/tree.hpp"

namespace ptxgen::emitters {

/// Axes private to an operand are summed first, and the rest is contracted in pairs: in the best order for up to 12
/// operands, else in the best of seeded greedy trials, each with its subtrees reordered. A step whose result passes
/// `soft_limit` bytes counts as much dearer than it is.
Tree pairwise_tree(const Network& network, double soft_limit = std::numeric_limits<double>::infinity());

/// Trees that only ever extend their latest result, from each of a few likely first operands. They hold the least at a
/// time, and an axis of the first operand can be sliced with no step done twice.
std::vector<Tree> chain_trees(const Network& network);

}  // namespace ptxgen::emitters
