// The plain skeleton: any shape, alignment and target. A warp reads a few rows of weights in coalesced runs, multiplies
// them with a few rows of x in f32, and sums across its lanes.
#pragma once

#include "emitters/kit/entry.hpp"
#include "emitters/kit/job.hpp"
#include "emitters/kit/settings.hpp"
#include "emitters/linear/launches.hpp"

namespace ptxgen::emitters {

struct PlainSchedule {
  int warps = 4;
  int weight_rows = 4;  ///< Per warp.
  int x_rows = 1;       ///< Per warp. Times `weight_rows`, at most 32. With routing, 1.

  bool operator==(const PlainSchedule&) const = default;
};

Settings settings_of(PlainSchedule& s);

/// Why the schedule is not legal, if so.
std::optional<std::string> refusal(const LinearProblem& problem, const PlainSchedule& schedule);

Launches emit(const Job& job, const std::string& name, const LinearProblem& problem, const PlainSchedule& schedule);

inline bool applies_norm(const Job& /*job*/, const LinearProblem& /*problem*/, const PlainSchedule& /*schedule*/) {
  return false;
}
inline model::Expr workspace_bytes(const Job& /*job*/, const LinearProblem& /*problem*/,
                                   const PlainSchedule& /*schedule*/) {
  return 0;
}

}  // namespace ptxgen::emitters
