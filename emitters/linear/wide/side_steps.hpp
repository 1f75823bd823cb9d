// The small kernels before and after the wide one.
#pragma once

#include "emitters/linear/wide/plan.hpp"

namespace ptxgen::emitters {

/// Finds each row's unit, in which its largest value is just within an f16's range.
Launchable emit_row_units(const WidePlan& plan, const std::string& name);

/// Writes x in 16 bits, in one part or two.
Launchable emit_preparation(const WidePlan& plan, const std::string& name);

/// Writes x as codes of 8 bits, with their scales and sums. Q8_1 keeps those that it has.
Launchable emit_quantizing(const WidePlan& plan, const std::string& name);

/// Adds the splits' sums in order, and stores y.
Launchable emit_part_sum(const WidePlan& plan, const std::string& name);

}  // namespace ptxgen::emitters
