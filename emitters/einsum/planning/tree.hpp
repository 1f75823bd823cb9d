// An order in which an einsum's operands are contracted.
#pragma once

#include <array>
#include <optional>

#include "emitters/einsum/planning/network.hpp"

namespace ptxgen::emitters {

/// One index program. Tensors are numbered: first the inputs, then each step's result.
struct TreeStep {
  std::vector<int> operands;
  AxisSet axes;  ///< All that its operands have.
  AxisSet result;
};

/// Steps in the order in which they run. The last gives the output.
using Tree = std::vector<TreeStep>;

inline const AxisSet& tensor_axes(const Network& network, const Tree& tree, int tensor) {
  return tensor < network.input_count() ? network.inputs[tensor] : tree[tensor - network.input_count()].result;
}

/// One step for the whole network.
Tree single_step(const Network& network);

/// The steps of a path that the user gave.
Tree path_tree(const Network& network, const EinsumPath& path);

/// The steps that the last one needs, which may come in any order, put so that few results wait at a time.
Tree in_running_order(const Network& network, const Tree& steps);

/// The two operands of a step that have its summed axes, if tiles can multiply them. Any others multiply the result.
std::optional<std::array<int, 2>> product_pair(const Network& network, const Tree& tree, const TreeStep& step);

}  // namespace ptxgen::emitters
