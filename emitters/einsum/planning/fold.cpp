#include "emitters/einsum/planning/fold.hpp"

#include "emitters/einsum/planning/tree_cost.hpp"

namespace ptxgen::emitters {
namespace {

constexpr std::size_t kMostOperands = 8;

bool sums_nothing(const TreeStep& step) { return step.axes == step.result; }

/// The consumer, with its operand `taken` replaced by the operands of `producer`, which gives it.
TreeStep merged(TreeStep consumer, const TreeStep& producer, int taken) {
  std::erase(consumer.operands, taken);
  consumer.operands.insert(consumer.operands.begin(), producer.operands.begin(), producer.operands.end());
  consumer.axes = consumer.axes | producer.axes;
  return consumer;
}

/// Gives whether it merged a producer into the consumer. That producer stays in the tree, unused.
bool fold_one(const Network& network, Tree& tree, TreeStep& consumer) {
  const bool is_last = &consumer == &tree.back();
  const auto time = [&](const TreeStep& step, bool last) {
    return cost_of(network, tree, step, last, network.extents).microseconds;
  };
  for (const int operand : consumer.operands) {
    if (operand < network.input_count()) continue;
    const TreeStep& producer = tree[operand - network.input_count()];
    if (!sums_nothing(producer) && !sums_nothing(consumer)) continue;
    if (producer.operands.size() + consumer.operands.size() - 1 > kMostOperands) continue;
    TreeStep both = merged(consumer, producer, operand);
    if (time(both, is_last) >= time(producer, false) + time(consumer, is_last)) continue;
    consumer = std::move(both);
    return true;
  }
  return false;
}

}  // namespace

Tree with_factors_folded(const Network& network, Tree tree) {
  for (TreeStep& consumer : tree) {
    while (fold_one(network, tree, consumer)) {
    }
  }
  return in_running_order(network, tree);
}

}  // namespace ptxgen::emitters
