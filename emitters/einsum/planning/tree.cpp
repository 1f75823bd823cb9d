#include "emitters/einsum/planning/tree.hpp"

#include <functional>
#include <map>
#include <numeric>

namespace ptxgen::emitters {
namespace {

/// The steps that the last one needs, each after those that give its operands, and those in the operands' order.
/// A chain may be thousands of steps deep, so this does not recurse.
std::vector<int> depth_first(const Tree& steps, int inputs) {
  std::vector<int> order;
  for (std::vector<int> waiting{static_cast<int>(steps.size()) - 1}; !waiting.empty();) {
    order.push_back(waiting.back());
    waiting.pop_back();
    for (const int operand : steps[order.back()].operands) {
      if (operand >= inputs) waiting.push_back(operand - inputs);
    }
  }
  std::ranges::reverse(order);
  return order;
}

}  // namespace

Tree single_step(const Network& network) {
  std::vector<int> operands(network.inputs.size()), axes;
  std::iota(operands.begin(), operands.end(), 0);
  for (const AxisSet& input : network.inputs) axes.insert(axes.end(), input.begin(), input.end());
  return {{std::move(operands), AxisSet{std::move(axes)}, network.output}};
}

Tree path_tree(const Network& network, const EinsumPath& path) {
  std::vector<int> holders(network.extents.size()), live(network.inputs.size());
  std::iota(live.begin(), live.end(), 0);
  for (const int axis : network.output) ++holders[axis];
  for (const AxisSet& input : network.inputs) {
    for (const int axis : input) ++holders[axis];
  }

  Tree tree;
  for (const std::vector<int>& positions : path) {
    TreeStep step;
    for (const int position : positions) {
      const AxisSet& axes = tensor_axes(network, tree, step.operands.emplace_back(live[position]));
      step.axes = step.axes | axes;
      for (const int axis : axes) --holders[axis];
    }
    step.result = AxisSet{step.axes}.where([&](int axis) { return holders[axis] > 0; });
    for (const int axis : step.result) ++holders[axis];
    for (const int operand : step.operands) std::erase(live, operand);
    live.push_back(network.input_count() + static_cast<int>(tree.size()));
    tree.push_back(std::move(step));
  }
  return in_running_order(network, tree);
}

// Of a step's branches, the one that holds the most results at its peak runs first.
Tree in_running_order(const Network& network, const Tree& steps) {
  const int inputs = network.input_count();
  Tree sorted = steps;
  std::vector<int> peaks(inputs + steps.size());
  for (const int step : depth_first(steps, inputs)) {
    std::vector<int>& operands = sorted[step].operands;
    std::multimap<int, int, std::greater<>> by_peak;
    for (const int operand : operands) by_peak.emplace(peaks[operand], operand);
    std::ranges::transform(by_peak, operands.begin(), [](const auto& entry) { return entry.second; });
    for (int i = 0; i < std::ssize(operands); ++i)
      peaks[inputs + step] = std::max(peaks[inputs + step], peaks[operands[i]] + i);
  }

  Tree tree;
  std::vector<int> numbers(peaks.size());
  std::iota(numbers.begin(), numbers.end(), 0);
  for (const int step : depth_first(sorted, inputs)) {
    numbers[inputs + step] = inputs + static_cast<int>(tree.size());
    for (int& operand : tree.emplace_back(std::move(sorted[step])).operands) operand = numbers[operand];
  }
  return tree;
}

std::optional<std::array<int, 2>> product_pair(const Network& network, const Tree& tree, const TreeStep& step) {
  std::vector<int> summing;
  std::ranges::copy_if(step.operands, std::back_inserter(summing),
                       [&](int operand) { return !step.result.includes(tensor_axes(network, tree, operand)); });
  // Tiles hold the halves of complex sums apart, where no complex factor can multiply them.
  if (summing.size() != 2 || (network.is_complex && step.operands.size() > 2)) return std::nullopt;
  const AxisSet &a = tensor_axes(network, tree, summing[0]), &b = tensor_axes(network, tree, summing[1]);
  bool has_depth = false, has_rows = false, has_columns = false;
  for (const int axis : step.axes) {
    const bool in_a = a.has(axis), in_b = b.has(axis), is_kept = step.result.has(axis);
    if (!in_a && !in_b) return std::nullopt;
    has_depth |= in_a && in_b && !is_kept;
    has_rows |= !in_b && is_kept;
    has_columns |= !in_a && is_kept;
  }
  if (!has_depth || !has_rows || !has_columns) return std::nullopt;
  return {{summing[0], summing[1]}};
}

}  // namespace ptxgen::emitters
