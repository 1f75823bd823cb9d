// The skinny skeleton, for up to 16 rows of x: one block on each multiprocessor streams its rows of weights through a
// ring, once, into tensor cores. schedule.hpp has the terms.
#pragma once

#include "emitters/entry.hpp"
#include "emitters/matmul/skinny/schedule.hpp"

namespace ptxgen::emitters {

/// The schedule must be legal.
Launchable emit_skinny(const model::Kernel& interface, const std::string& name, const LinearProblem& problem,
                       const SkinnySchedule& schedule, const ptx::Target& target);

}  // namespace ptxgen::emitters
