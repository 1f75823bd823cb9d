// The functions of emitters/pins.hpp, for an einsum. Those that read a pin throw std::invalid_argument if they cannot.
#pragma once

#include "emitters/einsum/route.hpp"
#include "emitters/pins.hpp"

namespace ptxgen::emitters {

RouteChoice read_choice(const ScheduleText& text);

std::optional<std::string> step_refusal(const Problem& problem, const ptx::Target& target, const Pin& pin);

std::vector<Part> tunable_steps(const EinsumProblem& problem);

std::vector<Candidate> step_candidates(const Problem& problem, const ptx::Target& target, std::int64_t step);

}  // namespace ptxgen::emitters
