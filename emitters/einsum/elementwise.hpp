#pragma once

#include "emitters/einsum/problem.hpp"
#include "emitters/kit/job.hpp"

namespace ptxgen::emitters {

/// With an einsum's operands and launch variables.
void describe(const ElementwiseProblem& problem, model::Kernel& kernel);

Emitted emit(const ElementwiseProblem& problem, const Job& job);

}  // namespace ptxgen::emitters
