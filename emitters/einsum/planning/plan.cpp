#include "emitters/einsum/planning/plan.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

#include "emitters/einsum/planning/contraction_cost.hpp"
#include "emitters/einsum/planning/fold.hpp"
#include "emitters/kit/scalars.hpp"
#include "runtime/model/requirements.hpp"

namespace ptxgen::emitters {
namespace {

constexpr double kMostLaunches = 1 << 17;
/// Slices of a sum are added one after another, and more than this many could round past the bound on accuracy.
constexpr double kMostSummedSlices = 2048;
constexpr double kMostNestMicroseconds = 1e6;
/// Ratios of estimated times: what is no real difference, and what no slicing of the other tree is likely to make up.
constexpr double kTie = 1.01, kHopeless = 64;

std::vector<double> largest_extents(const EinsumProblem& problem) {
  std::vector<double> extents;
  extents.reserve(problem.axes.size());
  for (const auto& [label, extent] : problem.axes) {
    extents.push_back(
        static_cast<double>(extent.variable < 0 ? extent.value : problem.variables[extent.variable].range.max));
  }
  return extents;
}

/// A plan serves every target, so it counts on the atoms of the fastest.
double products_per_cycle(const Card& card, model::Element element) {
  if (sum_element(element) != element) return card.rates.warpgroup_products;
  return element == model::Element::F64 ? card.rates.double_products : lane_products(card.rates, element);
}

double tiled_products(const Card& card, model::Element element) {
  return card.einsum.tiled_share * products_per_cycle(card, element) * card.rates.cycles * card.sms;
}

Network network_of(const EinsumProblem& problem) {
  const Card& card = common_card();
  Network network{.card = &card,
                  .element_bytes = info(problem.dtype).block_bytes,
                  .temporary_bytes = info(temporary_element(problem)).block_bytes,
                  .input_products = tiled_products(card, problem.dtype),
                  .temporary_products = tiled_products(card, temporary_element(problem))};
  for (const auto& [label, extent] : problem.axes) {
    network.extents.push_back(
        static_cast<double>(extent.variable < 0 ? extent.value : problem.variables[extent.variable].typical));
  }
  // An axis of extent 1 joins nothing and needs no sum.
  const auto axes_of = [&](const EinsumOperand& operand) {
    AxisSet axes = 0;
    for (const int axis : operand.axes) {
      const bool is_unit = axis == EinsumOperand::kBroadcast ||
                           (problem.axes[axis].extent.variable < 0 && problem.axes[axis].extent.value == 1);
      if (!is_unit) axes |= AxisSet{1} << axis;
    }
    return axes;
  };
  for (const EinsumOperand& input : problem.inputs) network.inputs.push_back(axes_of(input));
  network.output = axes_of(problem.output);
  return network;
}

/// Gives each result the free slot that is nearest to it in size.
void assign_slots(EinsumPlan& plan) {
  const auto inputs = std::ssize(plan.network.inputs);
  std::vector<double> sizes;
  std::vector<int> free;
  for (std::size_t step = 0; step + 1 < plan.tree.size(); ++step) {
    const double size = volume(plan.tree[step].result, plan.network.extents);
    if (free.empty()) {
      free.push_back(plan.slot_count++);
      sizes.push_back(0);
    }
    const int slot = std::ranges::min(free, {}, [&](int candidate) { return std::abs(sizes[candidate] - size); });
    std::erase(free, slot);
    sizes[slot] = std::max(sizes[slot], size);
    plan.slots.push_back(slot);
    for (const int operand : plan.tree[step].operands) {
      if (operand >= inputs) free.push_back(plan.slots[operand - inputs]);
    }
  }
}

/// Cuts axes shorter, one at a time, until the workspace fits.
class Slicer {
 public:
  Slicer(const EinsumProblem& problem, EinsumPlan& plan)
      : plan_(plan), narrow_output_(sum_element(problem.dtype) != problem.dtype), steps_with_(plan.lengths.size()) {
    for (const TreeStep& step : plan.tree) {
      for (AxisSet axes = step.axes; axes != 0; axes &= axes - 1) ++steps_with_[std::countr_zero(axes)];
    }
  }

  bool fit(double limit) {
    while (workspace() > limit) {
      std::optional<int> axis = free_cut();
      if (!axis) axis = best_cut();
      if (!axis) return false;
      plan_.lengths[*axis] = shorter(*axis);
      plan_.sliced |= AxisSet{1} << *axis;
      plan_.has_carry = narrow_output_ && (plan_.sliced & ~plan_.network.output) != 0;
      if (slices(plan_.lengths) * static_cast<double>(plan_.tree.size()) > kMostLaunches) return false;
      if (slices(plan_.lengths, ~plan_.network.output) > kMostSummedSlices) return false;
    }
    plan_.most_workspace = workspace();
    plan_.typical_slices = slices(plan_.lengths);
    plan_.microseconds = time(plan_.lengths);
    return true;
  }

 private:
  /// Of each temporary, and last of the carry.
  std::vector<double> bytes(const std::vector<double>& lengths) const {
    std::vector<double> all;
    for (const TreeStep& step : plan_.tree) all.push_back(volume(step.result, lengths) * plan_.network.temporary_bytes);
    all.back() = plan_.has_carry ? volume(plan_.network.output, lengths) * sizeof(float) : 0;
    return all;
  }

  double workspace() const {
    const std::vector<double> sizes = bytes(plan_.lengths);
    std::vector<double> slots(plan_.slot_count + 1, 0);
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      double& slot = i < plan_.slots.size() ? slots[plan_.slots[i]] : slots.back();
      slot = std::max(slot, std::ceil(sizes[i] / model::kWorkspaceAlignment) * model::kWorkspaceAlignment);
    }
    return std::accumulate(slots.begin(), slots.end(), 0.0);
  }

  double slices(const std::vector<double>& lengths, AxisSet axes = ~AxisSet{0}) const {
    double count = 1;
    for (std::size_t axis = 0; axis < lengths.size(); ++axis) {
      if (has(axes, axis) && lengths[axis] < plan_.network.extents[axis])
        count = std::min(count * std::ceil(plan_.network.extents[axis] / lengths[axis]), 1e30);
    }
    return count;
  }

  /// Steps that a sliced axis does not reach are done again for every slice, which is what a cut can cost.
  double time(const std::vector<double>& lengths) const {
    std::vector<double> extents = plan_.network.extents;
    for (std::size_t axis = 0; axis < lengths.size(); ++axis) extents[axis] = std::min(extents[axis], lengths[axis]);
    return slices(lengths) * microseconds(plan_.network, plan_.tree, extents);
  }

  /// The next power of two down, which keeps slices aligned; or several down, while far above the typical extent.
  double shorter(int axis) const {
    const auto length = static_cast<double>(std::bit_floor(static_cast<std::uint64_t>(plan_.lengths[axis]) - 1));
    return length >= 1024 * plan_.network.extents[axis] ? length / 8 : length;
  }

  /// A cut of the largest temporary that stays above the typical extent, and so costs nothing there. It takes the axis
  /// with the most to spare, but much rather one that many steps have, since at larger sizes the others are done again.
  std::optional<int> free_cut() const {
    const std::vector<double> sizes = bytes(plan_.lengths);
    const AxisSet largest = plan_.tree[std::ranges::max_element(sizes) - sizes.begin()].result;
    std::optional<int> best;
    double best_merit = 0;
    for (int axis = 0; axis < std::ssize(plan_.lengths); ++axis) {
      if (!has(largest, axis) || plan_.lengths[axis] < 2 * plan_.network.extents[axis]) continue;
      const double merit = steps_with_[axis] * steps_with_[axis] * plan_.lengths[axis] / plan_.network.extents[axis];
      if (merit > best_merit) std::tie(best, best_merit) = std::pair{axis, merit};
    }
    return best;
  }

  /// The cut that costs the least time for the share of memory that it saves.
  std::optional<int> best_cut() const {
    const auto total = [&](const std::vector<double>& lengths) {
      const std::vector<double> sizes = bytes(lengths);
      return std::accumulate(sizes.begin(), sizes.end(), 0.0);
    };
    AxisSet held = plan_.has_carry ? plan_.network.output : 0;
    for (std::size_t step = 0; step < plan_.slots.size(); ++step) held |= plan_.tree[step].result;

    const double time_now = time(plan_.lengths), total_now = total(plan_.lengths);
    std::optional<int> best;
    double best_price = 0;
    for (; held != 0; held &= held - 1) {
      const int axis = std::countr_zero(held);
      if (plan_.lengths[axis] <= 1) continue;
      std::vector<double> lengths = plan_.lengths;
      lengths[axis] = shorter(axis);
      const double slowdown =
          std::max(time(lengths) / time_now - 1, 0.0) + 1e-3 * plan_.network.extents[axis] / lengths[axis];
      const double price = slowdown / std::max(1 - total(lengths) / total_now, 1e-12);
      if (!best || price < best_price) std::tie(best, best_price) = std::pair{axis, price};
    }
    return best;
  }

  EinsumPlan& plan_;
  bool narrow_output_;
  std::vector<double> steps_with_;  ///< By axis.
};

std::optional<EinsumPlan> fitted(const EinsumProblem& problem, const Network& network, Tree tree, bool pairwise) {
  EinsumPlan plan{
      .network = network, .tree = std::move(tree), .pairwise = pairwise, .lengths = largest_extents(problem)};
  assign_slots(plan);
  if (!Slicer{problem, plan}.fit(static_cast<double>(problem.workspace_limit))) return std::nullopt;
  return plan;
}

/// The fastest of several trees, each sliced to fit. A chain wins a tie, since it holds the least at other sizes too.
std::optional<EinsumPlan> tree_plan(const EinsumProblem& problem, const Network& network) {
  std::optional<EinsumPlan> best;
  const auto consider = [&](Tree tree) {
    if (problem.route == EinsumRoute::Auto) tree = with_factors_folded(network, std::move(tree));
    if (best && microseconds(network, tree, network.extents) * kTie >= best->microseconds) return;
    std::optional<EinsumPlan> plan = fitted(problem, network, std::move(tree), true);
    if (plan && (!best || plan->microseconds * kTie < best->microseconds)) best = std::move(plan);
  };
  Tree searched = pairwise_tree(network, std::numeric_limits<double>::infinity());
  if (network.inputs.size() > 2) {
    for (Tree& chain : chain_trees(network)) {
      if (microseconds(network, chain, network.extents) <= kHopeless * microseconds(network, searched, network.extents))
        consider(std::move(chain));
    }
  }
  consider(std::move(searched));
  if (!best || best->typical_slices > 1)
    consider(pairwise_tree(network, static_cast<double>(problem.workspace_limit) / 2));
  return best;
}

/// Whether one loop nest stays reasonable up to the largest sizes that a launch may give.
bool nest_is_bearable(const EinsumPlan& nest) {
  const double largest = microseconds(nest.network, nest.tree, nest.lengths);
  return largest <= kMostNestMicroseconds ||
         largest <= 4 * microseconds(nest.network, pairwise_tree(nest.network, std::numeric_limits<double>::infinity()),
                                     nest.lengths);
}

std::optional<EinsumPlan> plan_for(const EinsumProblem& problem, const Network& network) {
  std::optional<EinsumPlan> single = fitted(problem, network, single_step(network), problem.route == EinsumRoute::Tree);
  // An empty sum or output has no work that a tree could save.
  const bool is_empty = std::ranges::count(single->lengths, 0.0) != 0;
  if (is_empty || problem.route == EinsumRoute::Generic || problem.route == EinsumRoute::Gemm) return single;

  std::optional<EinsumPlan> tree = tree_plan(problem, network);
  if (problem.route == EinsumRoute::Tree) return tree;
  // A kernel's parameters and registers hold only so many operands well.
  constexpr std::size_t kMostOperandsInOneStep = 32;
  const bool nest_is_faster =
      !tree || (problem.inputs.size() <= kMostOperandsInOneStep && single->microseconds <= tree->microseconds);
  return nest_is_faster && nest_is_bearable(*single) ? single : tree;
}

}  // namespace

model::Element temporary_element(const EinsumProblem& problem) {
  return problem.round_intermediates ? problem.dtype : sum_element(problem.dtype);
}

std::optional<EinsumPlan> plan_einsum(const EinsumProblem& problem) {
  Network network = network_of(problem);
  if (std::optional<EinsumPlan> plan = plan_for(problem, network)) return plan;
  // What is fastest with tiles may not fit the workspace, and is then no measure of what is bearable.
  network.input_products = network.temporary_products = 1;
  return plan_for(problem, network);
}

}  // namespace ptxgen::emitters
