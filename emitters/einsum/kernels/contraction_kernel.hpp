#pragma once

#include "emitters/einsum/planning/contraction_schedule.hpp"
#include "emitters/kit/entry.hpp"

namespace ptxgen::emitters {

Launchable emit_contraction(const model::Kernel& interface, const std::string& name, const IndexProgram& program,
                            const ContractionSchedule& schedule, const Card& card);

}  // namespace ptxgen::emitters
