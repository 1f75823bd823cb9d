// The order in which an einsum's operands are contracted. Only shapes matter here, and at their typical sizes.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "emitters/kit/card.hpp"

namespace ptxgen::emitters {

/// Bit i stands for axis i.
using AxisSet = std::uint64_t;

inline bool has(AxisSet axes, std::size_t axis) { return (axes >> axis & 1) != 0; }

/// The number of points that the axes span.
double volume(AxisSet axes, const std::vector<double>& extents);

struct Network {
  const Card* card = &common_card();
  std::vector<double> extents;
  std::vector<AxisSet> inputs;
  AxisSet output = 0;
  int element_bytes = 4, temporary_bytes = 4;
  /// What a tiled contraction adds in a microsecond: of two inputs, and with a temporary.
  double input_products = 1, temporary_products = 1;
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

/// The two operands of a step that have its summed axes, if it is a matrix product with or without factors on its
/// result. `tensors` has the axes of every tensor.
std::optional<std::array<int, 2>> product_pair(const TreeStep& step, const std::vector<AxisSet>& tensors);

/// The axes of the inputs, and then of each step's result.
std::vector<AxisSet> tensor_axes(const Network& network, const Tree& tree);

/// An estimate from launches, bytes and points, with other extents than the network's if a slice is meant.
double microseconds(const Network& network, const Tree& tree, const std::vector<double>& extents);

}  // namespace ptxgen::emitters
