#include "emitters/operations.hpp"

#include <algorithm>
#include <stdexcept>

#include "emitters/einsum/einsum.hpp"
#include "emitters/linear/linear.hpp"
#include "emitters/quantize/quantize.hpp"

namespace ptxgen::emitters {

model::Kernel describe(const Problem& problem) {
  model::Kernel kernel{.name = problem.name, .tensors = problem.tensors};
  std::visit(
      [&](const auto& own) {
        kernel.op = own.kName;
        describe(own, kernel);
      },
      problem.operation);
  for (model::Operand& operand : kernel.operands) operand.alignment = std::max(operand.alignment, problem.align);
  return kernel;
}

Job job_of(const Problem& problem, const ptx::Target& target, const Pins& pins) {
  return {describe(problem), problem.align, card_for(target), pins};
}

Emitted emit(const Problem& problem, const ptx::Target& target, const Pins& pins) {
  return std::visit([&](const auto& own) { return emit(own, job_of(problem, target, pins)); }, problem.operation);
}

std::string tuning_key(const Problem& problem) {
  return std::to_string(problem.align) + ' ' +
         std::visit([](const auto& own) { return tuning_key(own); }, problem.operation);
}

PartKind part_kind(const Problem& problem) {
  return std::visit([](const auto& own) { return own.kParts; }, problem.operation);
}

std::vector<Part> tunable_parts(const Problem& problem) {
  return std::visit([](const auto& own) { return tunable_parts(own); }, problem.operation);
}

Problem cut_after(Problem problem, const Part& part) {
  std::visit(
      [&]<class Own>(Own& own) {
        if constexpr (Own::kParts == PartKind::Rows) own.m.max = part.last;
      },
      problem.operation);
  return problem;
}

std::optional<std::string> refusal(const Problem& problem, const ptx::Target& target, const Pin& pin) try {
  return std::visit([&](const auto& own) { return refusal(own, job_of(problem, target), pin); }, problem.operation);
} catch (const std::invalid_argument& unreadable) {
  return unreadable.what();
}

std::vector<Candidate> candidates(const Problem& problem, const ptx::Target& target, const Part& part) {
  return std::visit([&](const auto& own) { return candidates(own, job_of(problem, target), part); }, problem.operation);
}

}  // namespace ptxgen::emitters
