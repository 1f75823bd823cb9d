// The wide skeleton: many rows of x on the tensor cores, with weights decoded from their stored layout on the way.
#pragma once

#include "emitters/kit/job.hpp"
#include "emitters/linear/launches.hpp"
#include "emitters/linear/wide/plan.hpp"

namespace ptxgen::emitters {

/// The schedule must be legal.
Launches emit(const Job& job, const std::string& name, const LinearProblem& problem, const WideSchedule& schedule);

/// What that gives as `workspace_bytes`.
model::Expr workspace_bytes(const Job& job, const LinearProblem& problem, const WideSchedule& schedule);

inline bool applies_norm(const Job& /*job*/, const LinearProblem& /*problem*/, const WideSchedule& /*schedule*/) {
  return false;
}

}  // namespace ptxgen::emitters
