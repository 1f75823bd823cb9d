#pragma once

#include "emitters/einsum/planning/contraction_schedule.hpp"

namespace ptxgen::emitters {

/// The order in which the tiles that run at the same time read and write the longest runs, and read the least again.
TaskOrder choose_order(const Card& card, const IndexProgram& program, const ContractionSchedule& schedule);

}  // namespace ptxgen::emitters
