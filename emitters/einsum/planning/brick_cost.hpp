#pragma once

#include "emitters/einsum/planning/brick_schedule.hpp"

namespace ptxgen::emitters {

/// At the typical sizes, and without the step that adds up splits.
double microseconds(const Card& card, const IndexProgram& program, const BrickSchedule& schedule,
                    const BrickGeometry& geometry);

}  // namespace ptxgen::emitters
