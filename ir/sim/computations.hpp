// The meaning of the forms that touch registers only. Each function returns null for a form that it does not know.
#pragma once

#include "ir/sim/registers.hpp"
#include "ptxgen/ptx/instructions.hpp"

namespace ptxgen::sim {

Computation find_arithmetic(const ptx::Form& form);

/// How an MMA rounds depends on the card that runs it, not on the module's target.
Computation find_collective(const ptx::Form& form, int compute_capability);
Computation find_warp_mma(const ptx::Form& form, int compute_capability);

}  // namespace ptxgen::sim
