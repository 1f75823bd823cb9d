#include "emitters/einsum/tree.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>
#include <queue>
#include <set>
#include <tuple>

namespace ptxgen::emitters {
namespace {

constexpr int kMostExactOperands = 12;
constexpr double kOverLimitPenalty = 64;

/// An index program runs at the pace of memory or, with no tiles to reuse what it loads, at that of its loads.
double step_microseconds(double bytes, double loads) {
  constexpr double kLaunch = 1.5, kBytesPerMicrosecond = 3e6, kLoadsPerMicrosecond = 6e6;
  return kLaunch + std::max(bytes / kBytesPerMicrosecond, loads / kLoadsPerMicrosecond);
}

/// A binary tree: the first nodes are the operands, and the last is the root.
struct Node {
  AxisSet axes = 0;
  int left = -1, right = -1;
};
using Nodes = std::vector<Node>;

class PairCosts {
 public:
  PairCosts(const Network& network, double soft_limit) : network_(network), soft_limit_(soft_limit) {}

  double bytes(AxisSet axes) const { return volume(axes, network_.extents) * network_.temporary_bytes; }

  double time(AxisSet both, double operand_bytes, double result_bytes) const {
    const double time = step_microseconds(operand_bytes + result_bytes, 2 * volume(both, network_.extents));
    return result_bytes > soft_limit_ ? time * kOverLimitPenalty : time;
  }

  double time(const Nodes& nodes) const {
    double total = 0;
    for (const Node& node : nodes) {
      if (node.left < 0) continue;
      const AxisSet left = nodes[node.left].axes, right = nodes[node.right].axes;
      total += time(left | right, bytes(left) + bytes(right), bytes(node.axes));
    }
    return total;
  }

 private:
  const Network& network_;
  double soft_limit_;
};

/// The cheapest way to each subset of the operands follows from those of its parts.
Nodes exact_order(Nodes nodes, AxisSet output, const PairCosts& costs) {
  struct Subset {
    AxisSet all = 0, kept = 0;
    double bytes = 0, time = 0;
    unsigned left = 0;
  };
  const unsigned everything = (1U << nodes.size()) - 1;
  std::vector<Subset> subsets(everything + 1);
  for (unsigned set = 1; set <= everything; ++set)
    subsets[set].all = subsets[set & (set - 1)].all | nodes[std::countr_zero(set)].axes;
  for (unsigned set = 1; set <= everything; ++set) {
    Subset& subset = subsets[set];
    subset.kept = subset.all & (subsets[everything ^ set].all | output);
    subset.bytes = costs.bytes(subset.kept);
    for (unsigned left = (set - 1) & set; left > (set ^ left); left = (left - 1) & set) {
      const Subset &a = subsets[left], &b = subsets[set ^ left];
      const double time = a.time + b.time + costs.time(a.kept | b.kept, a.bytes + b.bytes, subset.bytes);
      if (subset.left == 0 || time < subset.time) std::tie(subset.time, subset.left) = std::pair{time, left};
    }
  }

  const auto build = [&](const auto& self, unsigned set) -> int {
    if (std::has_single_bit(set)) return std::countr_zero(set);
    const int first = self(self, set ^ subsets[set].left);
    const int second = self(self, subsets[set].left);
    nodes.push_back({subsets[set].kept, first, second});
    return static_cast<int>(nodes.size()) - 1;
  };
  build(build, everything);
  return nodes;
}

enum class Greed : std::uint8_t { Memory, Time };

/// Contracts the pair that frees the most memory, or takes the least time; pairs that share no axis come last. What a
/// pair must keep does not change when others are contracted, so each is rated once.
Nodes greedy_order(Nodes nodes, AxisSet output, const PairCosts& costs, Greed greed) {
  using Offer = std::tuple<bool, double, double, int, int, AxisSet>;
  std::priority_queue<Offer, std::vector<Offer>, std::greater<>> offers;
  std::vector<int> live(nodes.size());
  std::iota(live.begin(), live.end(), 0);

  const auto offer_pairs_with = [&](int node) {
    AxisSet elsewhere = 0, twice_elsewhere = output;
    for (const int other : live) {
      if (other == node) continue;
      twice_elsewhere |= elsewhere & nodes[other].axes;
      elsewhere |= nodes[other].axes;
    }
    for (auto other = live.begin(); *other != node; ++other) {
      const AxisSet a = nodes[*other].axes, b = nodes[node].axes, kept = (a | b) & (twice_elsewhere | (elsewhere & ~a));
      const double before = costs.bytes(a) + costs.bytes(b), after = costs.bytes(kept),
                   time = costs.time(a | b, before, after);
      offers.emplace((a & b) == 0, greed == Greed::Memory ? after - before : time,
                     greed == Greed::Memory ? time : after - before, *other, node, kept);
    }
  };
  for (const int node : live) offer_pairs_with(node);
  while (live.size() > 1) {
    const auto [apart, first, second, left, right, kept] = offers.top();
    offers.pop();
    if (!std::ranges::binary_search(live, left) || !std::ranges::binary_search(live, right)) continue;
    std::erase(live, left);
    std::erase(live, right);
    live.push_back(static_cast<int>(nodes.size()));
    nodes.push_back({kept, left, right});
    offer_pairs_with(live.back());
  }
  return nodes;
}

/// Each operand, without the axes that it alone has.
Nodes leaves(const Network& network) {
  AxisSet seen = 0, shared = network.output;
  for (const AxisSet axes : network.inputs) {
    shared |= seen & axes;
    seen |= axes;
  }
  Nodes nodes;
  for (const AxisSet axes : network.inputs) nodes.push_back({axes & shared});
  return nodes;
}

/// Joins to the latest result the operand that takes the least time, of those that share an axis with it if any does.
Nodes chain_order(Nodes nodes, AxisSet output, const PairCosts& costs, int first) {
  std::vector<int> rest(nodes.size());
  std::iota(rest.begin(), rest.end(), 0);
  std::erase(rest, first);
  for (int latest = first; !rest.empty(); latest = static_cast<int>(nodes.size()) - 1) {
    AxisSet once = 0, twice = output;
    for (const int other : rest) {
      twice |= once & nodes[other].axes;
      once |= nodes[other].axes;
    }
    const AxisSet mine = nodes[latest].axes;
    const auto kept = [&](AxisSet other) { return (mine | other) & (twice | (once & ~other)); };
    const int next = std::ranges::min(rest, {}, [&](int other) {
      const AxisSet axes = nodes[other].axes;
      return std::pair{(mine & axes) == 0, costs.time(mine | axes, costs.bytes(axes), costs.bytes(kept(axes)))};
    });
    nodes.push_back({kept(nodes[next].axes), latest, next});
    std::erase(rest, next);
  }
  return nodes;
}

/// Depth first, and of two branches first the one that holds more results at its peak, so that few wait at a time.
Tree to_steps(const Network& network, const Nodes& nodes) {
  std::vector<int> peaks;
  for (const Node& node : nodes) {
    const bool is_leaf = node.left < 0;
    peaks.push_back(
        is_leaf ? 0 : std::max(peaks[node.left], peaks[node.right]) + (peaks[node.left] == peaks[node.right] ? 1 : 0));
  }
  Tree tree;
  const auto append = [&](const auto& self, int index) -> int {
    auto [axes, first, second] = nodes[index];
    if (first < 0) {
      if (axes == network.inputs[index]) return index;
      tree.push_back({{index}, network.inputs[index], axes});
    } else {
      if (peaks[second] > peaks[first]) std::swap(first, second);
      const int first_tensor = self(self, first);
      const int second_tensor = self(self, second);
      tree.push_back({{first_tensor, second_tensor}, nodes[first].axes | nodes[second].axes, axes});
    }
    return static_cast<int>(network.inputs.size() + tree.size()) - 1;
  };
  append(append, static_cast<int>(nodes.size()) - 1);
  return tree;
}

}  // namespace

double volume(AxisSet axes, const std::vector<double>& extents) {
  constexpr double kVast = 1e200;  // keeps sums of volumes finite
  double product = 1;
  for (; axes != 0; axes &= axes - 1) product = std::min(product * extents[std::countr_zero(axes)], kVast);
  return product;
}

Tree single_step(const Network& network) {
  TreeStep step{std::vector<int>(network.inputs.size()), 0, network.output};
  std::iota(step.operands.begin(), step.operands.end(), 0);
  for (const AxisSet axes : network.inputs) step.axes |= axes;
  return {step};
}

Tree pairwise_tree(const Network& network, double soft_limit) {
  if (network.inputs.size() == 1) return single_step(network);
  const PairCosts costs{network, soft_limit};
  Nodes nodes = leaves(network);
  if (nodes.size() <= kMostExactOperands) {
    nodes = exact_order(nodes, network.output, costs);
  } else {
    const Nodes frugal = greedy_order(nodes, network.output, costs, Greed::Memory),
                hasty = greedy_order(nodes, network.output, costs, Greed::Time);
    nodes = costs.time(frugal) <= costs.time(hasty) ? frugal : hasty;
  }
  return to_steps(network, nodes);
}

std::vector<Tree> chain_trees(const Network& network) {
  const PairCosts costs{network, std::numeric_limits<double>::infinity()};
  const Nodes nodes = leaves(network);
  const auto index_of = [&](Nodes::const_iterator node) { return static_cast<int>(node - nodes.begin()); };
  const std::set<int> firsts{
      index_of(std::ranges::min_element(nodes, {}, [&](const Node& node) { return costs.bytes(node.axes); })),
      index_of(std::ranges::max_element(nodes, {},
                                        [&](const Node& node) { return costs.bytes(node.axes & network.output); }))};
  std::vector<Tree> trees;
  trees.reserve(firsts.size());
  for (const int first : firsts) trees.push_back(to_steps(network, chain_order(nodes, network.output, costs, first)));
  return trees;
}

double microseconds(const Network& network, const Tree& tree, const std::vector<double>& extents) {
  const auto inputs = std::ssize(network.inputs);
  double total = 0;
  for (const TreeStep& step : tree) {
    double bytes =
        volume(step.result, extents) * (&step == &tree.back() ? network.element_bytes : network.temporary_bytes);
    for (const int operand : step.operands) {
      bytes += operand < inputs ? volume(network.inputs[operand], extents) * network.element_bytes
                                : volume(tree[operand - inputs].result, extents) * network.temporary_bytes;
    }
    total += step_microseconds(bytes, volume(step.axes, extents) * static_cast<double>(step.operands.size()));
  }
  return total;
}

}  // namespace ptxgen::emitters
