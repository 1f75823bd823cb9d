#include "emitters/einsum/planning/tree.hpp"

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

/// An index kernel runs at the pace of memory or, with no tiles to reuse what it loads, at that of its loads.
double untiled_microseconds(const Card& card, double bytes, double loads) {
  return card.rates.launch_microseconds + std::max(bytes / card.einsum.step_bytes, loads / card.einsum.step_loads);
}

bool is_matrix_product(AxisSet a, AxisSet b, AxisSet result) {
  return (a & b & ~result) != 0 && (a & ~b & result) != 0 && (b & ~a & result) != 0;
}

/// Tiles take longer to start, and round short sides up.
double tiled_microseconds(const Card& card, AxisSet a, AxisSet b, AxisSet result, double bytes, double rate,
                          const std::vector<double>& extents) {
  constexpr double kLeastLongSide = 64, kLeastSide = 8;
  if (!is_matrix_product(a, b, result)) return std::numeric_limits<double>::infinity();
  const double rows = volume(a & ~b & result, extents), columns = volume(b & ~a & result, extents);
  const double products = std::max({rows, columns, kLeastLongSide}) * std::max(std::min(rows, columns), kLeastSide) *
                          std::max(volume((a | b) & ~result, extents), kLeastSide) * volume(a & b & result, extents);
  const double crowding = volume(result, extents) < card.sms * 128 * 128 ? card.einsum.crowding : 1;
  return card.rates.launch_microseconds + card.einsum.tiled_start +
         std::max(bytes / card.einsum.step_bytes, crowding * products / rate);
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

  double time(const Node& a, const Node& b, AxisSet result) const {
    const double result_bytes = bytes(result), all_bytes = bytes(a.axes) + bytes(b.axes) + result_bytes;
    const double rate = a.left < 0 && b.left < 0 ? network_.input_products : network_.temporary_products;
    const double time =
        std::min(untiled_microseconds(*network_.card, all_bytes, 2 * volume(a.axes | b.axes, network_.extents)),
                 tiled_microseconds(*network_.card, a.axes, b.axes, result, all_bytes, rate, network_.extents));
    return result_bytes > soft_limit_ ? time * kOverLimitPenalty : time;
  }

  double time(const Nodes& nodes) const {
    double total = 0;
    for (const Node& node : nodes) {
      if (node.left >= 0) total += time(nodes[node.left], nodes[node.right], node.axes);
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
    double time = 0;
    unsigned left = 0;

    Node node() const { return {kept, left == 0 ? -1 : 0}; }
  };
  const unsigned everything = (1U << nodes.size()) - 1;
  std::vector<Subset> subsets(everything + 1);
  for (unsigned set = 1; set <= everything; ++set)
    subsets[set].all = subsets[set & (set - 1)].all | nodes[std::countr_zero(set)].axes;
  for (unsigned set = 1; set <= everything; ++set) {
    Subset& subset = subsets[set];
    subset.kept = subset.all & (subsets[everything ^ set].all | output);

    for (unsigned left = (set - 1) & set; left > (set ^ left); left = (left - 1) & set) {
      const Subset &a = subsets[left], &b = subsets[set ^ left];
      const double time = a.time + b.time + costs.time(a.node(), b.node(), subset.kept);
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
                   time = costs.time(nodes[*other], nodes[node], kept);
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
      return std::pair{(mine & axes) == 0, costs.time(nodes[latest], nodes[other], kept(axes))};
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

std::optional<std::array<int, 2>> product_pair(const TreeStep& step, const std::vector<AxisSet>& tensors) {
  std::vector<int> summing;
  std::ranges::copy_if(step.operands, std::back_inserter(summing),
                       [&](int operand) { return (tensors[operand] & ~step.result) != 0; });
  if (summing.size() != 2) return std::nullopt;
  const AxisSet a = tensors[summing[0]], b = tensors[summing[1]];
  if ((a | b) != step.axes || !is_matrix_product(a, b, step.result)) return std::nullopt;
  return {{summing[0], summing[1]}};
}

std::vector<AxisSet> tensor_axes(const Network& network, const Tree& tree) {
  std::vector<AxisSet> tensors = network.inputs;
  for (const TreeStep& step : tree) tensors.push_back(step.result);
  return tensors;
}

double microseconds(const Network& network, const Tree& tree, const std::vector<double>& extents) {
  const auto inputs = std::ssize(network.inputs);
  const std::vector<AxisSet> tensors = tensor_axes(network, tree);
  double total = 0;
  for (const TreeStep& step : tree) {
    double bytes =
        volume(step.result, extents) * (&step == &tree.back() ? network.element_bytes : network.temporary_bytes);
    for (const int operand : step.operands) {
      bytes += volume(tensors[operand], extents) * (operand < inputs ? network.element_bytes : network.temporary_bytes);
    }
    double time = untiled_microseconds(*network.card, bytes,
                                       volume(step.axes, extents) * static_cast<double>(step.operands.size()));
    if (const auto pair = product_pair(step, tensors)) {
      const auto [a, b] = *pair;
      const double rate = std::max(a, b) < inputs ? network.input_products : network.temporary_products;
      time =
          std::min(time, tiled_microseconds(*network.card, tensors[a], tensors[b], step.result, bytes, rate, extents));
    }
    total += time;
  }
  return total;
}

}  // namespace ptxgen::emitters
