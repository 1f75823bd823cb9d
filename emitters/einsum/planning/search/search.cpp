#include "emitters/einsum/planning/search/search.hpp"

#include <numeric>
#include <queue>
#include <set>
#include <tuple>

#include "emitters/einsum/planning/search/subtrees.hpp"

namespace ptxgen::emitters {
namespace {

/// In rated pairs. A greedy offer counts by its axes.
constexpr std::int64_t kMostEffort = 20'000'000, kEffortOfAnAxis = 4;
constexpr int kMostTrials = 64;
/// The search ends once the steps' work adds no more than this share to their launches.
constexpr double kNegligibleWork = 0.05;
/// Thousands of tensors may share an axis. Each is offered only to so many of them.
constexpr std::ptrdiff_t kMostPartners = 16;
constexpr double kHopelessVolume = 1e30;
/// A chain rates every remaining input at each step.
constexpr int kMostChainedInputs = 256;

double uniform(SearchRandom& random) { return static_cast<double>(random() >> 11) * 0x1p-53; }

/// A greedy trial joins the pair whose result, less `weight` times its operands, is the smallest. Each rating is off by
/// a random factor of up to 1 + `noise`.
struct Greed {
  double weight = 1, noise = 0;
};

template <class Item>
using LeastFirst = std::priority_queue<Item, std::vector<Item>, std::greater<>>;

/// What shares no axis is joined from the smallest up.
void join_the_rest(Joiner& joiner, const PairCosts& costs) {
  LeastFirst<std::pair<double, int>> rest;
  const auto add = [&](int node) { rest.emplace(costs.volume(joiner.nodes()[node].axes), node); };
  for (int node = 0; node < std::ssize(joiner.nodes()); ++node) {
    if (!joiner.is_joined(node)) add(node);
  }
  while (rest.size() > 1) {
    const int first = rest.top().second;
    rest.pop();
    const int second = rest.top().second;
    rest.pop();
    add(joiner.join(first, second));
  }
}

Nodes greedy_order(const PairCosts& costs, const Greed& greed, SearchRandom& random, std::int64_t& effort) {
  Joiner joiner{costs.network()};
  LeastFirst<std::tuple<double, int, int>> offers;
  const auto volume_of = [&](int node) { return costs.volume(joiner.nodes()[node].axes); };
  const auto offer_to_older_nodes = [&](int node) {
    std::set<int> partners;
    for (const int axis : joiner.nodes()[node].axes) {
      const std::vector<int>& holders = joiner.holders(axis);
      const auto own = std::ranges::lower_bound(holders, node);
      partners.insert(own - std::min(own - holders.begin(), kMostPartners), own);
    }
    for (const int partner : partners) {
      const double growth =
          costs.volume(joiner.kept(partner, node)) - greed.weight * (volume_of(partner) + volume_of(node));
      offers.emplace(growth * (1 + greed.noise * uniform(random)), partner, node);
      effort -= kEffortOfAnAxis * std::ssize(joiner.nodes()[node].axes);
    }
  };
  for (int node = 0; node < costs.network().input_count(); ++node) offer_to_older_nodes(node);
  while (!offers.empty()) {
    const auto [rating, a, b] = offers.top();
    offers.pop();
    if (joiner.is_joined(a) || joiner.is_joined(b)) continue;
    // Past any memory, the order no longer matters, and tensors have so many axes that offers are slow.
    if (volume_of(joiner.join(a, b)) > kHopelessVolume) break;
    offer_to_older_nodes(static_cast<int>(joiner.nodes().size()) - 1);
  }
  join_the_rest(joiner, costs);
  return joiner.nodes();
}

/// The fastest so far of the trees that it was offered.
struct Fastest {
  void offer(Nodes other, const PairCosts& costs) {
    const double other_time = costs.time(other);
    if (!nodes.empty() && other_time >= time) return;
    nodes = std::move(other);
    time = other_time;
  }

  Nodes nodes;
  double time = 0;
};

/// A greedy order costs far less than its reordering, so a trial takes the best of a few.
Nodes trial(const PairCosts& costs, bool is_first, SearchRandom& random, std::int64_t& effort) {
  Fastest greedy;
  for (const double plain_weight : {1.0, 0.25, 4.0}) {
    const double weight = uniform(random), noise = uniform(random);
    const Greed greed = is_first ? Greed{plain_weight} : Greed{4 * weight * weight, 4 * noise * noise};
    greedy.offer(greedy_order(costs, greed, random, effort), costs);
  }
  reconfigure(greedy.nodes, costs, random, effort);
  return std::move(greedy.nodes);
}

Nodes best_of_trials(const PairCosts& costs) {
  const double launches = costs.network().card->rates.launch_microseconds * (costs.network().input_count() - 1);
  // NOLINTNEXTLINE(bugprone-random-generator-seed): every run must find the same order.
  SearchRandom random;
  std::int64_t effort = kMostEffort;
  Fastest best;
  for (int count = 0; count < kMostTrials && effort > 0; ++count) {
    best.offer(trial(costs, count == 0, random, effort), costs);
    if (best.time < (1 + kNegligibleWork) * launches) break;
  }
  return std::move(best.nodes);
}

/// Joins to the latest result the operand that takes the least time, of those that share an axis with it if any does.
Nodes chain_order(const PairCosts& costs, int first) {
  Joiner joiner{costs.network()};
  const Nodes& nodes = joiner.nodes();
  std::vector<int> rest(nodes.size());
  std::iota(rest.begin(), rest.end(), 0);
  std::erase(rest, first);
  for (int latest = first; !rest.empty();) {
    const int next = std::ranges::min(rest, {}, [&](int other) {
      return std::pair{(nodes[latest].axes & nodes[other].axes).empty(),
                       costs.time(nodes[latest], nodes[other], joiner.kept(latest, other))};
    });
    latest = joiner.join(latest, next);
    std::erase(rest, next);
  }
  return nodes;
}

}  // namespace

Tree pairwise_tree(const Network& network, double soft_limit) {
  if (network.input_count() == 1) return single_step(network);
  const PairCosts costs{network, soft_limit};
  return to_steps(network, network.input_count() <= kMostExactOperands ? exact_order(costs) : best_of_trials(costs));
}

std::vector<Tree> chain_trees(const Network& network) {
  if (network.input_count() <= 2 || network.input_count() > kMostChainedInputs) return {};
  const PairCosts costs{network};
  const Nodes nodes = leaves(network);
  const auto index_of = [&](Nodes::const_iterator node) { return static_cast<int>(node - nodes.begin()); };
  const std::set<int> firsts{
      index_of(std::ranges::min_element(nodes, {}, [&](const Node& node) { return costs.volume(node.axes); })),
      index_of(std::ranges::max_element(nodes, {},
                                        [&](const Node& node) { return costs.volume(node.axes & network.output); }))};
  std::vector<Tree> trees;
  trees.reserve(firsts.size());
  for (const int first : firsts) trees.push_back(to_steps(network, chain_order(costs, first)));
  return trees;
}

}  // namespace ptxgen::emitters
