// The einsum operation.
#pragma once

#include <optional>
#include <string>

#include "emitters/einsum/planning/step_pins.hpp"
#include "emitters/einsum/problem.hpp"
#include "emitters/kit/job.hpp"

namespace ptxgen::emitters {

/// Operands `in0`, `in1`, ... and `out`, the launch variables in the problem's order, and the view if there is one.
void describe(const EinsumProblem& problem, model::Kernel& kernel);

/// Why a problem that is otherwise valid cannot be emitted, and the remedy. It plans the problem to find out.
struct EinsumObstacle {
  std::string key;  ///< The spec's key that is to blame: "workspace_limit", "route", "path" or "shapes".
  std::string reason;
};
std::optional<EinsumObstacle> einsum_obstacle(const EinsumProblem& problem);

/// Two for each point of each index program of the plan, or eight if it is complex, with the variables at their typical
/// values.
double planned_flops(const EinsumProblem& problem);

Emitted emit(const EinsumProblem& problem, const Job& job);

std::string tuning_key(const EinsumProblem& einsum);

}  // namespace ptxgen::emitters
