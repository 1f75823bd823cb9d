// The linear operation: its interface, and a variant for each bucket of m.
#pragma once

#include "emitters/emit.hpp"
#include "emitters/linear/buckets.hpp"

namespace ptxgen::emitters {

void describe(const LinearProblem& problem, model::Kernel& kernel);
std::string to_string(const LinearProblem& problem);

/// Emits a linear with these schedules. Throws std::invalid_argument, with the reason, if one is not legal.
Emitted emit(const Problem& problem, const ptx::Target& target, const std::vector<Bucket>& buckets);

}  // namespace ptxgen::emitters
