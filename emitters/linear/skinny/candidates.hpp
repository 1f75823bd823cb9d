#pragma once

#include <vector>

#include "emitters/linear/skinny/schedule.hpp"

namespace ptxgen::emitters {

/// The legal schedules that are worth timing, for a problem with no obstacle. There is at least one.
std::vector<SkinnySchedule> skinny_candidates(const LinearProblem& problem, int x_rows, const Card& card);

}  // namespace ptxgen::emitters
