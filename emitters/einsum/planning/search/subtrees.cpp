#include "emitters/einsum/planning/search/subtrees.hpp"

#include <bit>
#include <map>
#include <numeric>

namespace ptxgen::emitters {
namespace {

constexpr std::size_t kSubtreeTensors = 8;
/// A subtree with less than this share of the tree's time is left alone, and a round that gains less is the last.
constexpr double kLeastShare = 0.002;

/// The cheapest way to each subset of some tensors follows from those of its parts.
class BestOrder {
 public:
  /// `tensors` are nodes, and `result` is what their contraction keeps.
  BestOrder(const Nodes& nodes, std::vector<int> tensors, const AxisSet& result, const PairCosts& costs)
      : tensors_(std::move(tensors)), everything_((1U << tensors_.size()) - 1), subsets_(everything_ + 1) {
    for (std::size_t i = 0; i < tensors_.size(); ++i) {
      for (const int axis : nodes[tensors_[i]].axes) holders_[axis] |= 1U << i;
      subsets_[1U << i].kept.is_input = nodes[tensors_[i]].is_leaf();
    }
    // The result counts as one more holder, which is in no subset.
    for (const int axis : result) holders_[axis] |= everything_ + 1;
    measure_subsets(costs.network().extents);
    for (unsigned set = 1; set <= everything_; ++set) choose_split(set, costs);
  }

  double time() const { return subsets_.back().time; }
  std::int64_t rated_pairs() const { return rated_pairs_; }

  /// Writes the steps into the nodes `spare`, the root into the first of them.
  void write(Nodes& nodes, const std::vector<int>& spare) const {
    auto next = spare.begin();
    const auto build = [&](const auto& self, unsigned set) -> int {
      if (std::has_single_bit(set)) return tensors_[std::countr_zero(set)];
      const int number = *next++;
      Node node;
      for (const auto& [axis, holders] : holders_) {
        if ((holders & set) != 0 && (holders & ~set) != 0) node.axes.insert(axis);
      }
      node.left = self(self, set ^ subsets_[set].part);
      node.right = self(self, subsets_[set].part);
      nodes[number] = std::move(node);
      return number;
    };
    build(build, everything_);
  }

 private:
  struct Subset {
    PairCosts::Operand kept{1, false};
    double summed = 1;  ///< The volume of the axes that nothing outside it has.
    double time = 0;
    unsigned part = 0;
  };

  void measure_subsets(const std::vector<double>& extents) {
    for (const auto& [axis, holders] : holders_) {
      for (unsigned set = 1; set <= everything_; ++set) {
        if ((holders & set) == 0) continue;
        double& product = (holders & ~set) != 0 ? subsets_[set].kept.volume : subsets_[set].summed;
        product = std::min(product * extents[axis], kVastVolume);
      }
    }
  }

  void choose_split(unsigned set, const PairCosts& costs) {
    Subset& whole = subsets_[set];
    for (unsigned part = (set - 1) & set; part > (set ^ part); part = (part - 1) & set) {
      const Subset &a = subsets_[part], &b = subsets_[set ^ part];
      ++rated_pairs_;
      if (whole.part != 0 && a.time + b.time >= whole.time) continue;
      const double depth = std::max(whole.summed / (a.summed * b.summed), 1.0);
      const double time = a.time + b.time + costs.time(a.kept, b.kept, whole.kept.volume, depth);
      if (whole.part == 0 || time < whole.time) std::tie(whole.time, whole.part) = std::pair{time, part};
    }
  }

  std::vector<int> tensors_;
  unsigned everything_;
  std::map<int, unsigned> holders_;  ///< By axis.
  std::vector<Subset> subsets_;
  std::int64_t rated_pairs_ = 0;
};

struct Subtree {
  std::vector<int> steps, tensors;  ///< Nodes. The first step is its root.
  double time = 0;
};

/// Grows it down from `root` at random, so that each round tries other subtrees.
Subtree subtree_at(const Nodes& nodes, int root, const PairCosts& costs, SearchRandom& random) {
  Subtree subtree;
  std::vector<int> open{root};
  while (!open.empty() && open.size() + subtree.tensors.size() < kSubtreeTensors) {
    const Node& step = nodes[subtree.steps.emplace_back(open[random() % open.size()])];
    std::erase(open, subtree.steps.back());
    subtree.time += costs.time(nodes[step.left], nodes[step.right], step.axes);
    for (const int operand : {step.left, step.right})
      (nodes[operand].is_leaf() ? subtree.tensors : open).push_back(operand);
  }
  subtree.tensors.insert(subtree.tensors.end(), open.begin(), open.end());
  return subtree;
}

}  // namespace

Nodes exact_order(const PairCosts& costs) {
  Nodes nodes = leaves(costs.network());
  std::vector<int> inputs(nodes.size()), steps(nodes.size() - 1);
  std::iota(inputs.begin(), inputs.end(), 0);
  std::iota(steps.rbegin(), steps.rend(), static_cast<int>(inputs.size()));
  nodes.resize(inputs.size() + steps.size());
  BestOrder{nodes, inputs, costs.network().output, costs}.write(nodes, steps);
  return nodes;
}

void reconfigure(Nodes& nodes, const PairCosts& costs, SearchRandom& random, std::int64_t& effort) {
  const double launch = costs.network().card->rates.launch_microseconds;
  // Every order has the same launches.
  const auto work = [&](double time, std::size_t steps) { return time - launch * static_cast<double>(steps); };
  const std::size_t steps = nodes.size() / 2;
  double total = work(costs.time(nodes), steps);
  for (double before = 2 * total; total < (1 - kLeastShare) * before && effort > 0;) {
    before = total;
    for (int root = costs.network().input_count(); root < std::ssize(nodes) && effort > 0; ++root) {
      const Subtree subtree = subtree_at(nodes, root, costs, random);
      effort -= std::ssize(subtree.steps);
      if (work(subtree.time, subtree.steps.size()) < total * std::min(kLeastShare, 1 / static_cast<double>(steps)))
        continue;
      const BestOrder best{nodes, subtree.tensors, nodes[root].axes, costs};
      effort -= best.rated_pairs();
      if (best.time() < subtree.time) best.write(nodes, subtree.steps);
    }
    total = work(costs.time(nodes), steps);
  }
}

}  // namespace ptxgen::emitters
