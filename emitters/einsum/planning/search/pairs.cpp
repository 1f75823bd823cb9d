#include "emitters/einsum/planning/search/pairs.hpp"

#include "emitters/einsum/planning/tree_cost.hpp"

namespace ptxgen::emitters {

Nodes leaves(const Network& network) {
  std::vector<int> holders(network.extents.size());
  for (const AxisSet& input : network.inputs) {
    for (const int axis : input) ++holders[axis];
  }
  Nodes nodes;
  for (const AxisSet& input : network.inputs)
    nodes.push_back({AxisSet{input}.where([&](int axis) { return holders[axis] > 1 || network.output.has(axis); })});
  return nodes;
}

// Every node gets a step. That of a leaf sums its own axes, and is left unused if it has none.
Tree to_steps(const Network& network, const Nodes& nodes) {
  const auto tensor_of = [&](int node) {
    return nodes[node].is_leaf() && nodes[node].axes == network.inputs[node] ? node : network.input_count() + node;
  };
  Tree steps;
  for (const auto& [axes, left, right] : nodes) {
    if (const auto node = static_cast<int>(steps.size()); nodes[node].is_leaf()) {
      steps.push_back({{node}, network.inputs[node], axes});
    } else {
      steps.push_back({{tensor_of(left), tensor_of(right)}, nodes[left].axes | nodes[right].axes, axes});
    }
  }
  return in_running_order(network, steps);
}

Joiner::Joiner(const Network& network) : output_(network.output), holders_(network.extents.size()) {
  for (Node& leaf : leaves(network)) add(std::move(leaf));
}

AxisSet Joiner::kept(int a, int b) const {
  const AxisSet &of_a = nodes_[a].axes, &of_b = nodes_[b].axes;
  return (of_a | of_b).where([&](int axis) {
    return holders_[axis].size() > 2 || of_a.has(axis) != of_b.has(axis) || output_.has(axis);
  });
}

int Joiner::join(int a, int b) {
  Node both{kept(a, b), a, b};
  for (const int node : {a, b}) {
    is_joined_[node] = true;
    for (const int axis : nodes_[node].axes) std::erase(holders_[axis], node);
  }
  return add(std::move(both));
}

int Joiner::add(Node node) {
  const auto number = static_cast<int>(nodes_.size());
  for (const int axis : node.axes) holders_[axis].push_back(number);
  nodes_.push_back(std::move(node));
  is_joined_.push_back(false);
  return number;
}

double PairCosts::time(Operand a, Operand b, double result, double depth) const {
  constexpr double kOverLimitPenalty = 64;
  // The quotients are whole numbers but for rounding.
  constexpr double kLeastRole = 1.5;
  const double points = result * depth, shared = std::max(a.volume * b.volume / points, depth);
  const ProductShape shape{a.volume / shared, b.volume / shared, depth, shared / depth, a.is_input, b.is_input};
  const bool is_product = std::min({shape.rows, shape.columns, shape.depth}) > kLeastRole;
  const double bytes = (a.volume + b.volume + result) * network_.temporary_bytes;
  const double time = fastest_way(network_, bytes, 2 * points, is_product ? &shape : nullptr).microseconds;
  return result * network_.temporary_bytes > soft_limit_ ? time * kOverLimitPenalty : time;
}

double PairCosts::time(const Node& a, const Node& b, const AxisSet& result) const {
  return time({volume(a.axes), a.is_leaf()}, {volume(b.axes), b.is_leaf()}, volume(result), volume(a.axes - result));
}

double PairCosts::time(const Nodes& nodes) const {
  double total = 0;
  for (const Node& node : nodes) total += node.is_leaf() ? 0 : time(nodes[node.left], nodes[node.right], node.axes);
  return total;
}

}  // namespace ptxgen::emitters
