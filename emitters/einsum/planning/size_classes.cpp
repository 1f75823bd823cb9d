#include "emitters/einsum/planning/size_classes.hpp"

#include <cmath>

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
      if (variable < 0 || !problem.variables[variable].is_guessed) continue;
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

  /// Up to halfway between two sizes.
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

bool overflows(const EinsumPlan& plan, const std::vector<double>& extents) {
  double bytes = 0;
  for (std::size_t step = 0; step < plan.slots.size(); ++step)
    bytes = std::max(bytes, volume(plan.tree[step].result, extents) * plan.network.temporary_bytes);
  return bytes * plan.slot_count > plan.most_workspace;
}

/// For sizes at which the temporaries of `largest` do not fit.
std::optional<SizeClass> sliced_class(const SizeClass& largest, std::int64_t size) {
  if (!overflows(largest.plan, largest.plan.lengths)) return std::nullopt;
  while (size < kMostExtent && !overflows(largest.plan, network_of(with_guesses_at(largest.problem, size)).extents))
    size *= 2;
  SizeClass sliced{with_guesses_at(largest.problem, 2 * size), {}, 1};
  sliced.plan = unsliced_plan(sliced.problem);
  const std::optional<int> axis = free_axis(sliced.plan);
  if (!axis) return std::nullopt;
  sliced.plan.sliced.insert(*axis);
  return sliced;
}

}  // namespace

std::vector<SizeClass> size_classes(const EinsumProblem& problem, const EinsumPlan& for_all, bool only_below) {
  const bool is_chosen = problem.route == EinsumRoute::Auto || problem.route == EinsumRoute::Tree;
  const TreeStep* heaviest = is_chosen && problem.inputs.size() <= kMostInputs ? heaviest_product(for_all) : nullptr;
  if (!heaviest) return {};
  const Points points{problem, heaviest->axes};
  if (points.is_constant()) return {};

  std::vector<SizeClass> classes;
  std::int64_t size = 1;
  for (; size <= kMostExtent; size *= 2) {
    EinsumProblem sized = with_guesses_at(problem, size);
    const double now = points.typical(sized);
    if (only_below && kLeastGrowth * now > points.typical(problem)) break;
    if (!classes.empty() && now < kLeastGrowth * points.typical(classes.back().problem)) continue;
    EinsumPlan plan = unsliced_plan(sized);
    const double work = work_in_a_step(plan);
    if (work < kIdleMicroseconds) classes.clear();
    if (!classes.empty()) classes.back().guard = points.are_below(points.typical(classes.back().problem), now);
    classes.push_back({std::move(sized), std::move(plan), 1});
    if (work > kFullMicroseconds) break;
  }
  if (classes.empty()) return classes;

  SizeClass& last = classes.back();
  if (only_below) {
    last.guard = points.are_below(points.typical(last.problem), points.typical(problem));
  } else if (for_all.sliced.empty() && work_in_a_step(last.plan) < kIdleMicroseconds) {
    classes.clear();
  } else if (std::optional<SizeClass> sliced = sliced_class(last, size)) {
    classes.push_back(*std::move(sliced));
  }
  return classes;
}

}  // namespace ptxgen::emitters
