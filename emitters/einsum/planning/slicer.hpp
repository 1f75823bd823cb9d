#pragma once

#include "emitters/einsum/planning/plan.hpp"

namespace ptxgen::emitters {

/// Gives the tree's temporaries their slots, with every axis whole.
EinsumPlan whole_plan(const EinsumProblem& problem, const Network& network, Tree tree, bool pairwise);

/// Cuts axes shorter, one at a time, until the temporaries and the steps' scratch fit `limit` bytes. Nothing if that
/// takes too many slices.
std::optional<EinsumPlan> sliced_to_fit(const EinsumProblem& problem, EinsumPlan plan, double limit);

}  // namespace ptxgen::emitters
