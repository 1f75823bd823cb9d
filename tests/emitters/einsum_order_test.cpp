// The search for an order of contraction.
#include <algorithm>
#include <limits>
#include <random>

#include <doctest/doctest.h>

#include "emitters/einsum/planning/search/search.hpp"
#include "emitters/einsum/planning/search/subtrees.hpp"
#include "emitters/einsum/planning/tree_cost.hpp"

using namespace ptxgen::emitters;

namespace {

/// Of f32, with no inputs or axes yet.
Network network_for(int inputs) {
  return {.inputs = std::vector<AxisSet>(inputs),
          .input_bytes = std::vector(inputs, 4),
          .of_inputs = {{2e7}},
          .with_temporary = {{2e7}}};
}

/// Gives the new axis.
int add_bond(Network& network, std::initializer_list<int> inputs, double extent) {
  const auto axis = static_cast<int>(network.extents.size());
  network.extents.push_back(extent);
  for (const int input : inputs) network.inputs[input].insert(axis);
  return axis;
}

Network lattice(int side, double extent) {
  Network network = network_for(side * side);
  for (int site = 0; site < side * side; ++site) {
    if (site % side != 0) add_bond(network, {site - 1, site}, extent);
    if (site >= side) add_bond(network, {site - side, site}, extent);
  }
  return network;
}

double time_of(const Network& network, const Tree& tree) { return microseconds(network, tree, network.extents); }

/// The least time over every path of pairs that begins with `path`.
double brute_force(const Network& network, EinsumPath path) {
  const int left = network.input_count() - static_cast<int>(path.size());
  if (left == 1) return time_of(network, path_tree(network, path));
  double best = std::numeric_limits<double>::infinity();
  path.emplace_back();
  for (int i = 0; i < left; ++i) {
    for (int j = 0; j < i; ++j) {
      path.back() = {i, j};
      best = std::min(best, brute_force(network, path));
    }
  }
  return best;
}

}  // namespace

TEST_CASE("the exact search finds the best of all orders") {
  for (unsigned seed = 0; seed < 30; ++seed) {
    std::mt19937 random{seed};
    Network network = network_for(5);
    for (int axis = 0; axis < 8; ++axis) {
      const double extent = 2 << random() % 8;
      const auto first = static_cast<int>(random() % 5);
      add_bond(network, {first, static_cast<int>((first + 1 + random() % 4) % 5)}, extent);
    }
    network.output.insert(0);
    CHECK(time_of(network, pairwise_tree(network)) == doctest::Approx(brute_force(network, {})));
  }
}

TEST_CASE("a chain of thousands is followed from its thin end") {
  constexpr int kInputs = 3000;
  Network network = network_for(kInputs);
  for (int input = 1; input < kInputs; ++input) add_bond(network, {input - 1, input}, 1000);
  network.output.insert(add_bond(network, {0}, 1000));
  const Tree tree = pairwise_tree(network);
  CHECK(tree.size() == kInputs - 1);
  CHECK(std::ranges::all_of(tree, [](const TreeStep& step) { return step.result.size() == 1; }));
}

TEST_CASE("a lattice is contracted no slower than row by row, and alike each time") {
  const Network network = lattice(6, 8);
  EinsumPath by_rows{{0, 1}};
  for (int left = 35; left > 1; --left) by_rows.push_back({0, left - 1});
  const Tree tree = pairwise_tree(network);
  CHECK(time_of(network, tree) <= time_of(network, path_tree(network, by_rows)));
  CHECK(std::ranges::equal(tree, pairwise_tree(network), {}, &TreeStep::operands, &TreeStep::operands));
}

TEST_CASE("reordering subtrees mends a poor tree, and stops when its effort is spent") {
  const Network network = lattice(4, 8);
  Joiner joiner{network};
  for (int latest = 0, i = 1; i < 16; ++i) latest = joiner.join(latest, i * 7 % 16);
  const PairCosts costs{network};
  const auto time_after = [&](std::int64_t effort) {
    Nodes nodes = joiner.nodes();
    std::seed_seq seed{1};
    SearchRandom random{seed};
    reconfigure(nodes, costs, random, effort);
    return time_of(network, to_steps(network, nodes));
  };
  CHECK(time_after(0) == doctest::Approx(costs.time(joiner.nodes())));
  CHECK(time_after(1'000'000) < time_after(0) / 100);
}

TEST_CASE("a path takes positions in a list that its results join at the end") {
  Network network = network_for(4);
  for (int input = 1; input < 4; ++input) add_bond(network, {input - 1, input}, 2);
  const Tree tree = path_tree(network, {{2, 3}, {1, 2}, {0, 1}});
  REQUIRE(tree.size() == 3);
  CHECK(tree[0].operands == std::vector{2, 3});
  CHECK(tree[1].operands == std::vector{4, 1});
  CHECK(tree[2].operands == std::vector{5, 0});
  CHECK(tree[1].result == network.inputs[0]);
}
