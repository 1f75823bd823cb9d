#pragma once

#include "emitters/kit/job.hpp"
#include "emitters/rows/problem.hpp"

namespace ptxgen::emitters {

void describe(const RmsNormProblem& problem, model::Kernel& kernel);
Emitted emit(const RmsNormProblem& problem, const Job& job);

void describe(const SoftmaxProblem& problem, model::Kernel& kernel);
Emitted emit(const SoftmaxProblem& problem, const Job& job);

void describe(const TopKProblem& problem, model::Kernel& kernel);
Emitted emit(const TopKProblem& problem, const Job& job);

void describe(const GatherProblem& problem, model::Kernel& kernel);
Emitted emit(const GatherProblem& problem, const Job& job);

void describe(const ScatterProblem& problem, model::Kernel& kernel);
Emitted emit(const ScatterProblem& problem, const Job& job);

}  // namespace ptxgen::emitters
