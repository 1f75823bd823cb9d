#pragma once

#include "emitters/einsum/tiles/contraction_schedule.hpp"

namespace ptxgen::emitters {

/// At the typical sizes, and without the step that adds up splits.
double microseconds(const IndexProgram& program, const ContractionSchedule& schedule,
                    const ContractionGeometry& geometry);

}  // namespace ptxgen::emitters
