// Several linears on one x. With few rows they share one launch, and otherwise follow each other after one norm.
#pragma once

#include "emitters/kit/job.hpp"
#include "emitters/linear/problem.hpp"

namespace ptxgen::emitters {

void describe(const LinearSetProblem& problem, model::Kernel& kernel);

Emitted emit(const LinearSetProblem& problem, const Job& job);

}  // namespace ptxgen::emitters
