#pragma once

#include "emitters/einsum/planning/contraction_schedule.hpp"

namespace ptxgen::emitters {

/// At the typical sizes, and without the step that adds up splits.
double microseconds(const Card& card, const IndexProgram& program, const ContractionSchedule& schedule,
                    const ContractionGeometry& geometry);

}  // namespace ptxgen::emitters
