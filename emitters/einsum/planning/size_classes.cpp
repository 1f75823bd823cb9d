#include "emitters/einsum/planning/size_classes.hpp"

#include <cmath>
#include <functional>

#include "emitters/einsum/planning/problem_sizes.hpp"
#include "emitters/einsum/planning/tree_cost.hpp"

namespace ptxgen::emitters {
namespace {

using model::Expr;

/// Each class is planned and emitted anew.
constexpr std::size_t kMostInputs = 16;
/// From one class to the next, in points.
constexpr double kLeastGrowth = 4;
/// A step that takes this long fills the card, so its tiles suit all larger sizes.
constexpr double kFullMicroseconds = 60;
/// Below this much for each step on top of its launch, no plan is much faster than another.
constexpr double kIdleMicroseconds = 0.5;
/// The factors of a guard are clamped to these, so that it cannot overflow.
constexpr std::int64_t kMostExtent = 1 << 20, kMostPoints = std::int64_t{1} << 42;

EinsumProblem with_guesses_at(EinsumProblem problem, std::int64_t size) {
  for (auto& [range, typical, is_guessed] : problem.variables) {
    if (is_guessed) typical = std::clamp(size - size % range.multiple_of, range.multiple_of, range.max);
  }
  return problem;
}

/// The product of some named extents.
class Points {
 public:
  Points(const EinsumProblem& problem, const AxisSet& axes) {
    for (const int axis : axes) {
      const int variable = problem.axes[axis].extent.variable;
      if (!is_named(problem.axes[axis].extent) || !problem.variables[variable].is_guessed) continue;
      variables_.push_back(variable);
      const Expr extent = min(Expr::variable(problem.variables[variable].range.name), kMostExtent);
      // Three clamped extents fit 64 bits.
      product_ = (variables_.size() > 3 ? min(product_, kMostPoints) : product_) * extent;
    }
  }

  bool is_constant() const { return variables_.empty(); }

  double typical(const EinsumProblem& problem) const {
    double points = 1;
    for (const int variable : variables_) points *= static_cast<double>(problem.variables[variable].typical);
    return points;
  }

  /// Holds up to the geometric mean of two counts of points.
  Expr are_below(double lower, double upper) const {
    return at_most(product_, static_cast<std::int64_t>(std::min<double>(std::sqrt(lower * upper), kMostPoints - 1)));
  }

 private:
  std::vector<int> variables_;
  Expr product_ = 1;
};

const TreeStep* heaviest_product(const EinsumPlan& plan) {
  const auto weight = [&](const TreeStep& step) {
    return product_pair(plan.network, plan.tree, step) ? volume(step.axes, plan.network.extents) : 0;
  };
  const TreeStep& heaviest = *std::ranges::max_element(plan.tree, {}, weight);
  return weight(heaviest) > 0 ? &heaviest : nullptr;
}

double work_in_a_step(const EinsumPlan& plan) {
  return plan.microseconds / static_cast<double>(plan.tree.size()) - plan.network.card->rates.launch_microseconds;
}

/// Of the axes that the output and every large temporary have, the longest. Its slices repeat only small steps.
std::optional<int> free_axis(const EinsumPlan& plan) {
  constexpr double kLeastShare = 1e-3;
  const auto size = [&](const TreeStep& step) { return volume(step.result, plan.network.extents); };
  const double largest = size(std::ranges::max(plan.tree, {}, size));
  AxisSet common = plan.network.output;
  for (const TreeStep& step : plan.tree) {
    if (size(step) >= kLeastShare * largest) common = common & step.result;
  }
  if (common.empty() || plan.slots.empty()) return std::nullopt;
  return std::ranges::max(common, {}, [&](int axis) { return plan.network.extents[axis]; });
}

bool temporaries_overflow(const EinsumPlan& plan, const std::vector<double>& extents) {
  double bytes = 0;
  for (std::size_t step = 0; step < plan.slots.size(); ++step)
    bytes = std::max(bytes, volume(plan.tree[step].result, extents) * plan.network.temporary_bytes);
  return bytes * plan.slot_count > plan.most_workspace;
}

/// With guesses that are twice the least at which `overflows` holds; nothing if it never does.
std::optional<EinsumProblem> well_past(const SizeClass& largest,
                                       const std::function<bool(const std::vector<double>&)>& overflows) {
  if (!overflows(largest.plan.lengths)) return std::nullopt;
  std::int64_t size = 1;
  while (size < kMostExtent && !overflows(network_of(with_guesses_at(largest.problem, size)).extents)) size *= 2;
  return with_guesses_at(largest.problem, 2 * size);
}

/// For sizes at which the temporaries of `largest` do not fit.
std::optional<SizeClass> sliced_at_launch(const SizeClass& largest) {
  const auto problem = well_past(largest, std::bind_front(temporaries_overflow, std::cref(largest.plan)));
  if (!problem) return std::nullopt;
  EinsumPlan plan = unsliced_plan(*problem);
  const std::optional<int> axis = free_axis(plan);
  if (!axis) return std::nullopt;
  plan.sliced.insert(*axis);
  return SizeClass{*problem, std::move(plan), 1};
}

/// For sizes at which the copies of `largest` do not fit. The slices have fixed lengths, so they must be well filled
/// and few.
std::optional<SizeClass> sliced_for_copies(const SizeClass& largest) {
  const double room = static_cast<double>(largest.problem.workspace_limit) - largest.plan.most_workspace;
  const auto problem = well_past(largest, [&](const std::vector<double>& extents) {
    return copied_bytes(largest.plan.network, largest.plan.tree, extents) > room;
  });
  std::optional<EinsumPlan> plan = problem ? plan_with_copies(*problem) : std::nullopt;
  if (!plan || copied_bytes(plan->network, plan->tree, plan->network.extents) == 0) return std::nullopt;

  std::vector<Expr> conditions;
  Expr slices = 1;
  for (int axis = 0; axis < std::ssize(problem->axes); ++axis) {
    const EinsumSize& size = problem->axes[axis].extent;
    const Expr extent = is_named(size) ? Expr::variable(problem->variables[size.variable].range.name) : size.value;
    const auto length = static_cast<std::int64_t>(plan->lengths[axis]);
    const auto typical = static_cast<std::int64_t>(plan->network.extents[axis]);
    if (is_named(size)) conditions.push_back(at_most(std::min(length, typical) / 4, extent));
    if (plan->sliced.has(axis)) slices = min(slices * ceil_div(extent, length), kMostSummedSlices + 1);
  }
  conditions.push_back(at_most(slices, kMostSummedSlices));
  return SizeClass{*problem, *std::move(plan), combine_all(model::Operator::Min, conditions, 1)};
}

/// Unsliced classes of growing sizes, up to the first that fills the card, or to the last that is well below `limit`
/// points.
std::vector<SizeClass> ladder(const EinsumProblem& problem, const Points& points, double limit) {
  std::vector<SizeClass> classes;
  for (std::int64_t size = 1; size <= kMostExtent; size *= 2) {
    EinsumProblem sized = with_guesses_at(problem, size);
    const double now = points.typical(sized);
    if (kLeastGrowth * now > limit) break;
    if (!classes.empty() && now < kLeastGrowth * points.typical(classes.back().problem)) continue;
    EinsumPlan plan = unsliced_plan(sized);
    const double work = work_in_a_step(plan);
    if (work < kIdleMicroseconds) classes.clear();
    if (!classes.empty()) classes.back().guard = points.are_below(points.typical(classes.back().problem), now);
    classes.push_back({std::move(sized), std::move(plan), 1});
    if (work > kFullMicroseconds) break;
  }
  return classes;
}

}  // namespace

std::vector<SizeClass> size_classes(const EinsumProblem& problem, const EinsumPlan& for_all, bool is_tuned) {
  if (!has_named_extents(problem) || problem.route == EinsumRoute::Generic || problem.inputs.size() > kMostInputs)
    return {};
  SizeClass typical{problem, unsliced_plan(problem), 1};
  const TreeStep* heaviest = heaviest_product(typical.plan);
  if (!heaviest) return {};
  const Points points{problem, heaviest->axes};
  const bool has_ladder = !points.is_constant() && problem.route != EinsumRoute::Gemm;

  std::vector<SizeClass> classes;
  if (has_ladder) classes = ladder(problem, points, is_tuned ? points.typical(problem) : kVastVolume);
  if (is_tuned) {
    if (!classes.empty())
      classes.back().guard = points.are_below(points.typical(classes.back().problem), points.typical(problem));
    return classes;
  }
  if (!has_ladder && copied_bytes(typical.plan.network, typical.plan.tree, typical.plan.network.extents) == 0)
    return {};
  if (has_ladder && for_all.sliced.empty() && work_in_a_step(classes.back().plan) < kIdleMicroseconds) return {};

  const SizeClass largest = has_ladder ? classes.back() : typical;
  if (!has_ladder && !for_all.sliced.empty()) classes.push_back(std::move(typical));
  for (const std::optional<SizeClass>& sliced : {sliced_for_copies(largest), sliced_at_launch(largest)}) {
    if (sliced) classes.push_back(*sliced);
  }
  return classes;
}

}  // namespace ptxgen::emitters
