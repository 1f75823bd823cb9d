#include "emitters/pins.hpp"

#include <stdexcept>

#include "emitters/einsum/step_pins.hpp"
#include "emitters/linear/bucket_pins.hpp"

namespace ptxgen::emitters {

std::optional<std::string> refusal(const Problem& problem, const ptx::Target& target, const Pin& pin) try {
  if (const auto* linear = std::get_if<LinearProblem>(&problem.operation))
    return refusal(*linear, problem.align, target, pin);
  if (std::holds_alternative<EinsumProblem>(problem.operation)) return step_refusal(problem, target, pin);
  return "quantize has no schedule";
} catch (const std::invalid_argument& unreadable) {
  return unreadable.what();
}

std::vector<Part> tunable_parts(const Problem& problem) {
  if (const auto* linear = std::get_if<LinearProblem>(&problem.operation)) return row_ranges(linear->m);
  if (const auto* einsum = std::get_if<EinsumProblem>(&problem.operation)) return tunable_steps(*einsum);
  return {};
}

std::vector<Candidate> candidates(const Problem& problem, const ptx::Target& target, const Part& part) {
  if (const auto* linear = std::get_if<LinearProblem>(&problem.operation))
    return candidates(*linear, problem.align, target, part.last);
  return step_candidates(problem, target, part.last);
}

}  // namespace ptxgen::emitters
