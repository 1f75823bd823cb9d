#pragma once

#include <vector>

#include "emitters/kit/card.hpp"
#include "emitters/linear/wide/schedule.hpp"

namespace ptxgen::emitters {

/// The legal schedules that are worth timing, for a problem with no obstacle. There are none if the scales of a step
/// alone would fill shared memory.
std::vector<WideSchedule> wide_candidates(const LinearProblem& problem, const WideRoute& route, const Card& card);

}  // namespace ptxgen::emitters
