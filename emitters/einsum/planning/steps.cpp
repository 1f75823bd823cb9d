#include "emitters/einsum/planning/steps.hpp"

#include <algorithm>

#include "emitters/einsum/planning/step_pins.hpp"

namespace ptxgen::emitters {

Steps::Steps(const EinsumProblem& einsum, const EinsumPlan& plan, const ProblemSizes& sizes, const Job& job)
    : request_{job.card} {
  const auto alignment = static_cast<int>(std::max<std::int64_t>(job.align, info(einsum.dtype).alignment));
  any_slice_ = lower_tree(einsum, plan, sizes, alignment);
  first_slice_ = lower_first_slice(einsum, plan, sizes, alignment);
  request_.forces_tiles = einsum.route == EinsumRoute::Gemm;
  request_.scratch_offset = any_slice_.workspace_bytes;
  request_.spare_bytes = einsum.workspace_limit - static_cast<std::int64_t>(plan.most_workspace);
}

std::optional<Route> Steps::route_of(std::size_t step, Means means, const RouteChoice& choice) const {
  RouteRequest request = request_;
  request.means = means;
  if (!any_slice_.loops.empty()) request.first_slice = &first_slice_.programs[step];
  return choose_route(any_slice_.programs[step], request, choice);
}

Route Steps::route(Means means, const Pins& pins) const {
  Route whole;
  std::vector<model::Expr> scratch_bytes;
  for (std::int64_t step = 0; step < std::ssize(any_slice_.programs); ++step) {
    if (points(any_slice_.programs[step].kept) == 0) continue;
    const auto pin = std::find_if(pins.rbegin(), pins.rend(), [&](const Pin& any) { return any.part.last == step; });
    std::optional<Route> route;
    if (pin != pins.rend()) route = route_of(step, means, read_choice(pin->schedule));
    if (!route) route = route_of(step, means, {});
    scratch_bytes.push_back(route.value().scratch_bytes);
    whole.append(std::move(route).value());
  }
  whole.scratch_bytes = combine_all(model::Operator::Max, scratch_bytes, 0);
  return whole;
}

}  // namespace ptxgen::emitters
