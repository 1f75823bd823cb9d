// The small kernels before and after the wide one.
#pragma once

#include "emitters/linear/wide/plan.hpp"

namespace ptxgen::emitters {

/// Writes x as bf16, in one part or two.
Launchable emit_preparation(const WidePlan& plan, const std::string& name);

/// Adds the splits' sums in order, and stores y.
Launchable emit_part_sum(const WidePlan& plan, const std::string& name);

}  // namespace ptxgen::emitters
