#pragma once

#include "emitters/einsum/tiles/contraction_schedule.hpp"
#include "emitters/entry.hpp"

namespace ptxgen::emitters {

Launchable emit_contraction(const model::Kernel& interface, const std::string& name, const IndexProgram& program,
                            const ContractionSchedule& schedule, const ptx::Target& target);

}  // namespace ptxgen::emitters
