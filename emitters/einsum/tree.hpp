// The order in which an einsum's operands are contracted. Only shapes matter here, and at their typical sizes.
#pragma once

#include <cstdint>
#include <vector>

namespace ptxgen::emitters {

/// Bit i stands for axis i.
using AxisSet = std::uint64_t;

inline bool has(AxisSet axes, std::size_t axis) { return (axes >> axis & 1) != 0; }

/// The number of points that the axes span.
double volume(AxisSet axes, const std::vector<double>& extents);

struct Network {
  std::vector<double> extents;
  std::vector<AxisSet> inputs;
  AxisSet output = 0;
  int element_bytes = 4, temporary_bytes = 4;
};

/// One index program. Tensors are numbered: first the inputs, then each step's result.
struct TreeStep {
  std::vector<int> operands;
  AxisSet axes = 0;  ///< All that its operands have.
  AxisSet result = 0;
};

/// Steps in the order in which they run. The last gives the output.
using Tree = std::vector<TreeStep>;

/// One step for the whole network.
Tree single_step(const Network& network);

/// Axes private to an operand are summed first, and the rest is contracted in pairs: in the best order for up to 12
/// operands, else greedily. A step whose result passes `soft_limit` bytes counts as much dearer than it is.
Tree pairwise_tree(const Network& network, double soft_limit);

/// Trees that only ever extend their latest result, from each of a few likely first operands. They hold the least at a
/// time, and an axis of the first operand can be sliced with no step done twice.
std::vector<Tree> chain_trees(const Network& network);

/// An estimate from launches, bytes and points, with other extents than the network's if a slice is meant.
double microseconds(const Network& network, const Tree& tree, const std::vector<double>& extents);

}  // namespace ptxgen::emitters
