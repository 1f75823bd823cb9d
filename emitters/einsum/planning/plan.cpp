#include "emitters/einsum/planning/plan.hpp"

#include <cmath>
#include <limits>

#include "emitters/einsum/planning/fold.hpp"
#include "emitters/einsum/planning/problem_sizes.hpp"
#include "emitters/einsum/planning/search/search.hpp"
#include "emitters/einsum/planning/slicer.hpp"
#include "emitters/einsum/planning/tree_cost.hpp"
#include "runtime/model/plan.hpp"
#include "runtime/model/requirements.hpp"

namespace ptxgen::emitters {
namespace {

constexpr double kMostNestMicroseconds = 1e6;
/// Estimates within this ratio count as equal.
constexpr double kTie = 1.01;
/// A tree that is this much slower than another is unlikely to win, however much the other must be sliced.
constexpr double kHopeless = 64;
/// A kernel's parameters and registers hold only so many operands well.
constexpr int kMostOperandsInOneStep = 32;

class Planner {
 public:
  Planner(const EinsumProblem& problem, const Network& network, double limit)
      : problem_(problem), network_(network), limit_(limit) {}

  std::optional<EinsumPlan> plan() {
    // An empty sum or output has no work that a tree could save.
    if (std::ranges::count(network_.extents, 0.0) != 0)
      return whole_plan(problem_, network_, single_step(network_), problem_.route == EinsumRoute::Tree);
    if (problem_.path)
      return fitted(path_tree(network_, *problem_.path),
                    problem_.route == EinsumRoute::Tree || problem_.path->size() > 1);
    if (problem_.route == EinsumRoute::Generic || problem_.route == EinsumRoute::Gemm)
      return fitted(single_step(network_), false);

    const Tree searched = pairwise_tree(network_);
    choose_tree(searched);
    if (problem_.route == EinsumRoute::Tree || (best_ && network_.input_count() > kMostOperandsInOneStep)) return best_;
    const std::optional<EinsumPlan> nest = fitted(single_step(network_), false);
    const bool nest_is_faster = nest && (!best_ || nest->microseconds <= best_->microseconds);
    return nest_is_faster && is_bearable(*nest, searched) ? nest : best_;
  }

  Tree finished(Tree tree) const {
    return problem_.route == EinsumRoute::Auto ? with_factors_folded(network_, std::move(tree)) : tree;
  }

 private:
  std::optional<EinsumPlan> fitted(Tree tree, bool pairwise) const {
    return sliced_to_fit(problem_, whole_plan(problem_, network_, std::move(tree), pairwise), limit_);
  }

  double unsliced_time(const Tree& tree) const { return microseconds(network_, tree, network_.extents); }

  void consider(Tree tree) {
    tree = finished(std::move(tree));
    if (best_ && unsliced_time(tree) * kTie >= best_->microseconds) return;
    std::optional<EinsumPlan> plan = fitted(std::move(tree), true);
    if (plan && (!best_ || plan->microseconds * kTie < best_->microseconds)) best_ = std::move(plan);
  }

  /// The fastest of several, each sliced to fit. A chain wins a tie, since it holds the least at other sizes too.
  void choose_tree(const Tree& searched) {
    for (Tree& chain : chain_trees(network_)) {
      if (unsliced_time(chain) <= kHopeless * unsliced_time(searched)) consider(std::move(chain));
    }
    consider(searched);
    if (best_ && best_->typical_slices == 1) return;
    consider(pairwise_tree(network_, limit_ / 2));
    if (!best_ || best_->typical_slices == 1) return;

    // What a slice needs is the best order for its own extents.
    Network slice = network_;
    for (const int axis : best_->sliced) slice.extents[axis] = std::min(slice.extents[axis], best_->lengths[axis]);
    consider(pairwise_tree(slice, limit_ / 2));
  }

  /// Whether one loop nest stays reasonable up to the largest sizes that a launch may give.
  bool is_bearable(const EinsumPlan& nest, const Tree& searched) const {
    const double largest = microseconds(network_, nest.tree, nest.lengths);
    return largest <= kMostNestMicroseconds || largest <= 4 * microseconds(network_, searched, nest.lengths);
  }

  const EinsumProblem& problem_;
  const Network& network_;
  double limit_;
  std::optional<EinsumPlan> best_;
};

std::optional<EinsumPlan> plan_for(const EinsumProblem& problem, const Network& network) {
  return Planner{problem, network, static_cast<double>(problem.workspace_limit)}.plan();
}

/// Drops the tilings that need copies, and gives whether there were any.
bool drop_copies(Network& network) {
  const auto has_copies = [](const Tiling& tiling) { return tiling.has_copies(); };
  return std::erase_if(network.of_inputs, has_copies) + std::erase_if(network.with_temporary, has_copies) != 0;
}

}  // namespace

std::optional<EinsumPlan> plan_with_copies(const EinsumProblem& problem) {
  return plan_for(problem, network_of(problem));
}

std::optional<EinsumPlan> plan_einsum(const EinsumProblem& problem) {
  Network network = network_of(problem);
  std::optional<EinsumPlan> best = plan_for(problem, network);
  if (best && best->sliced.empty()) return best;

  // Room for copies may cost more slices than it is worth. With named extents it would cost them at all sizes.
  const bool has_names = has_named_extents(problem);
  const bool must_copy = best && !has_names && network.is_complex && problem.route == EinsumRoute::Gemm;
  if (!must_copy && drop_copies(network)) {
    if (has_names) best.reset();
    const bool may_gain = !best || microseconds(network, best->tree, network.extents) < best->microseconds;
    std::optional<EinsumPlan> other = may_gain ? plan_for(problem, network) : std::nullopt;
    if (other && (!best || other->microseconds < best->microseconds)) best = std::move(other);
  }
  if (best) return best;
  // No tree fits, and a single loop nest was refused as far slower than a tiled tree. Compare it with untiled ones.
  network.of_inputs.clear();
  network.with_temporary.clear();
  return plan_for(problem, network);
}

std::optional<std::int64_t> sufficient_workspace(const EinsumProblem& problem) {
  Network network = network_of(problem);
  drop_copies(network);
  Tree tree =
      problem.path ? path_tree(network, *problem.path) : Planner{problem, network, 0}.finished(pairwise_tree(network));
  const EinsumPlan whole = whole_plan(problem, network, std::move(tree), true);
  for (std::int64_t limit = model::kWorkspaceAlignment; limit <= model::kMaxOperandBytes; limit *= 4) {
    if (limit > problem.workspace_limit && sliced_to_fit(problem, whole, static_cast<double>(limit))) return limit;
  }
  return std::nullopt;
}

EinsumPlan unsliced_plan(const EinsumProblem& problem) {
  // Larger sizes do not count against a loop nest, since other plans serve those.
  EinsumProblem typical = problem;
  for (EinsumVariable& variable : typical.variables) variable.range.max = variable.typical;
  const Network network = network_of(problem);
  EinsumPlan chosen = Planner{typical, network, std::numeric_limits<double>::infinity()}.plan().value();
  EinsumPlan plan = whole_plan(problem, network, std::move(chosen.tree), chosen.pairwise);
  plan.is_fitted_at_launch = true;

  // Of the workspace, for temporaries. The rest is left for split sums, and for any copies.
  constexpr double kShare = 0.875, kShareBesideCopies = 0.375;
  double share = copied_bytes(network, plan.tree, network.extents) > 0 ? kShareBesideCopies : kShare;
  if (plan.slots.empty()) share = 0;
  plan.most_workspace = std::floor(share * static_cast<double>(problem.workspace_limit));
  return plan;
}

}  // namespace ptxgen::emitters
