// The linear operation: its interface, and a variant for each bucket of m.
#pragma once

#include "emitters/kit/job.hpp"
#include "emitters/linear/bucket_pins.hpp"
#include "emitters/linear/buckets.hpp"

namespace ptxgen::emitters {

void describe(const LinearProblem& problem, model::Kernel& kernel);
std::string to_string(const LinearProblem& problem);

std::string tuning_key(LinearProblem problem);

Emitted emit(const LinearProblem& problem, const Job& job);

/// With these schedules. Throws std::invalid_argument, with the reason, if one is not legal.
Emitted emit(const LinearProblem& problem, const Job& job, const std::vector<Bucket>& buckets);

}  // namespace ptxgen::emitters
