// Which skinny schedule to use.
#pragma once

#include <vector>

#include "emitters/matmul/skinny_schedule.hpp"

namespace ptxgen::emitters {

/// The legal schedules that are worth timing, for a problem with no obstacle. There is at least one.
std::vector<SkinnySchedule> skinny_candidates(const LinearProblem& problem, int x_rows, const ptx::Target& target);

/// The time of one launch in a chain of them, on a typical card of the target.
double estimate_microseconds(const LinearProblem& problem, const SkinnySchedule& schedule, const ptx::Target& target);

/// The candidate with the least estimate.
SkinnySchedule best_skinny_schedule(const LinearProblem& problem, int x_rows, const ptx::Target& target);

}  // namespace ptxgen::emitters
