#include "emitters/einsum/planning/steps.hpp"

#include <algorithm>

#include "emitters/einsum/planning/step_pins.hpp"

namespace ptxgen::emitters {
namespace {

double size_of(const IndexProgram& program) {
  return points(program.kept).typical() * points(program.summed).typical();
}

/// Of a large network, only the heaviest steps get a whole search.
double least_size_searched(const std::vector<IndexProgram>& programs) {
  constexpr std::size_t kMostSearched = 64;
  if (programs.size() <= kMostSearched) return 0;
  std::vector<double> sizes(programs.size());
  std::ranges::transform(programs, sizes.begin(), size_of);
  std::ranges::nth_element(sizes, sizes.end() - kMostSearched);
  return *(sizes.end() - kMostSearched);
}

}  // namespace

Steps::Steps(const EinsumProblem& einsum, const EinsumPlan& plan, const ProblemSizes& sizes, const Job& job)
    : tree_(lower_tree(einsum, plan, sizes, {job.align, job.target().has(ptx::Feature::Bf16)})),
      request_{.card = job.card,
               .forces_tiles = einsum.route == EinsumRoute::Gemm,
               // One step with empty tiles is no reason to take them from all the others.
               .needs_full_tiles = plan.sliced.empty() && (plan.tree.size() == 1 || !plan.is_fitted_at_launch),
               .scratch_offset = tree_.workspace_bytes,
               .spare_bytes = einsum.workspace_limit - static_cast<std::int64_t>(plan.most_workspace)} {}

std::optional<Route> Steps::route_of(std::size_t step, Means means, const RouteChoice& choice) const {
  RouteRequest request = request_;
  request.means = means;
  return choose_route(tree_.programs[step], request, choice);
}

Route Steps::route(Means means, const Pins& pins) const {
  const double least_size = least_size_searched(tree_.programs);
  Route whole;
  std::vector<model::Expr> scratch_bytes;
  for (std::int64_t step = 0; step < std::ssize(tree_.programs); ++step) {
    if (points(tree_.programs[step].kept) == 0) continue;
    const auto pin = std::find_if(pins.rbegin(), pins.rend(), [&](const Pin& any) { return any.part.last == step; });
    std::optional<Route> route;
    if (pin != pins.rend()) route = route_of(step, means, read_choice(pin->schedule));
    if (!route)
      route = route_of(step, means, size_of(tree_.programs[step]) < least_size ? RouteChoice::brief() : RouteChoice{});
    scratch_bytes.push_back(route.value().scratch_bytes);
    whole.append(std::move(route).value());
  }
  whole.scratch_bytes = combine_all(model::Operator::Max, scratch_bytes, 0);
  return whole;
}

}  // namespace ptxgen::emitters
