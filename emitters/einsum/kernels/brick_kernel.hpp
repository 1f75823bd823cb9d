#pragma once

#include "emitters/einsum/planning/brick_schedule.hpp"
#include "emitters/kit/entry.hpp"

namespace ptxgen::emitters {

Launchable emit_bricks(const model::Kernel& interface, const std::string& name, const IndexProgram& program,
                       const BrickSchedule& schedule, const Card& card);

}  // namespace ptxgen::emitters
