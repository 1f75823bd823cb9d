// The functions of emitters/operations.hpp, for an einsum. Those that read a pin throw std::invalid_argument if they
// cannot.
#pragma once

#include "emitters/einsum/planning/route.hpp"
#include "emitters/einsum/problem.hpp"
#include "emitters/kit/job.hpp"

namespace ptxgen::emitters {

RouteChoice read_choice(const ScheduleText& text);

std::optional<std::string> refusal(const EinsumProblem& einsum, const Job& job, const Pin& pin);

std::vector<Part> tunable_parts(const EinsumProblem& problem);

std::vector<Candidate> candidates(const EinsumProblem& einsum, const Job& job, const Part& part);

}  // namespace ptxgen::emitters
