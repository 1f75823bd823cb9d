#include "emitters/einsum/planning/fold.hpp"

namespace ptxgen::emitters {
namespace {

constexpr std::size_t kMostOperands = 8;

bool sums_nothing(const TreeStep& step) { return step.axes == step.result; }

/// The tree in which step `consumer` takes the operands of step `producer` in place of its result.
Tree merged(Tree tree, int inputs, int producer, int consumer) {
  std::vector<int>& operands = tree[consumer].operands;
  std::erase(operands, inputs + producer);
  operands.insert(operands.begin(), tree[producer].operands.begin(), tree[producer].operands.end());
  tree[consumer].axes |= tree[producer].axes;
  tree.erase(tree.begin() + producer);
  for (TreeStep& step : tree) {
    for (int& operand : step.operands) operand -= operand > inputs + producer ? 1 : 0;
  }
  return tree;
}

}  // namespace

Tree with_factors_folded(const Network& network, Tree tree) {
  const auto inputs = static_cast<int>(network.inputs.size());
  for (int consumer = 0; consumer < std::ssize(tree); ++consumer) {
    for (const int operand : std::vector{tree[consumer].operands}) {
      const int producer = operand - inputs;
      if (producer < 0 || !(sums_nothing(tree[producer]) || sums_nothing(tree[consumer]))) continue;
      if (tree[producer].operands.size() + tree[consumer].operands.size() - 1 > kMostOperands) continue;
      Tree shorter = merged(tree, inputs, producer, consumer);
      if (microseconds(network, shorter, network.extents) >= microseconds(network, tree, network.extents)) continue;
      // The merged step has moved up by one, and may merge again.
      tree = std::move(shorter);
      consumer -= 2;
      break;
    }
  }
  return tree;
}

}  // namespace ptxgen::emitters
