#pragma once

#include "emitters/einsum/planning/transpose_schedule.hpp"
#include "emitters/kit/entry.hpp"

namespace ptxgen::emitters {

Launchable emit_transpose(const model::Kernel& interface, const std::string& name, const IndexProgram& program,
                          const TransposeSchedule& schedule, const ptx::Target& target);

}  // namespace ptxgen::emitters
