// The steps of an einsum's tree, ready to be routed.
#pragma once

#include "emitters/einsum/planning/lowering.hpp"
#include "emitters/einsum/planning/route.hpp"
#include "emitters/kit/job.hpp"

namespace ptxgen::emitters {

class Steps {
 public:
  Steps(const EinsumProblem& einsum, const EinsumPlan& plan, const ProblemSizes& sizes, const Job& job);

  const LoweredTree& tree() const { return tree_; }

  /// Nothing if the choice does not suit that step.
  std::optional<Route> route_of(std::size_t step, Means means, const RouteChoice& choice) const;

  /// All steps, one after the other. They share their scratch. A pin that these means cannot serve is left out.
  Route route(Means means, const Pins& pins) const;

 private:
  LoweredTree tree_;
  RouteRequest request_;
};

}  // namespace ptxgen::emitters
