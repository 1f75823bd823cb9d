// The wide skeleton: many rows of x on the tensor cores, with weights decoded from their stored layout on the way.
#pragma once

#include "emitters/matmul/wide/plan.hpp"

namespace ptxgen::emitters {

/// The kernel, with the steps before and after it that the plan needs. Its schedule must be legal.
std::vector<Launchable> emit_wide(const WidePlan& plan, const std::string& name);

}  // namespace ptxgen::emitters
