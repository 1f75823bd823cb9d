#pragma once

#include "emitters/attention/problem.hpp"
#include "emitters/kit/job.hpp"

namespace ptxgen::emitters {

void describe(const AttentionProblem& problem, model::Kernel& kernel);
Emitted emit(const AttentionProblem& problem, const Job& job);

void describe(const RopeProblem& problem, model::Kernel& kernel);
Emitted emit(const RopeProblem& problem, const Job& job);

}  // namespace ptxgen::emitters
