// The skinny skeleton, for up to 16 rows of x: one block on each multiprocessor streams its rows of weights through a
// ring, once, into tensor cores. schedule.hpp has the terms.
#pragma once

#include <span>

#include "emitters/kit/entry.hpp"
#include "emitters/kit/job.hpp"
#include "emitters/linear/launches.hpp"
#include "emitters/linear/skinny/schedule.hpp"

namespace ptxgen::emitters {

/// The schedule must be legal.
Launches emit(const Job& job, const std::string& name, const LinearProblem& problem, const SkinnySchedule& schedule);

/// One of several linears in a launch. It has `sms` of the card's multiprocessors, and as large a share on others.
struct SkinnyShare {
  const Job& job;
  LinearProblem problem;
  SkinnySchedule schedule;
  int sms;
};

/// The schedules must have the same threads, and no splits of k or of registers.
Launchable emit_side_by_side(const std::string& name, std::span<const SkinnyShare> shares);

bool applies_norm(const Job& job, const LinearProblem& problem, const SkinnySchedule& schedule);

inline model::Expr workspace_bytes(const Job& /*job*/, const LinearProblem& /*problem*/,
                                   const SkinnySchedule& /*schedule*/) {
  return 0;
}

}  // namespace ptxgen::emitters
