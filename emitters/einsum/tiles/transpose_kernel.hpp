#pragma once

#include "emitters/einsum/tiles/transpose_schedule.hpp"
#include "emitters/entry.hpp"

namespace ptxgen::emitters {

Launchable emit_transpose(const model::Kernel& interface, const std::string& name, const IndexProgram& program,
                          const TransposeSchedule& schedule, const ptx::Target& target);

}  // namespace ptxgen::emitters
