#include "emitters/operations.hpp"

#include <algorithm>
#include <stdexcept>

#include <fmt/format.h>

#include "emitters/attention/attention.hpp"
#include "emitters/einsum/einsum.hpp"
#include "emitters/einsum/elementwise.hpp"
#include "emitters/linear/linear.hpp"
#include "emitters/linear/linear_set.hpp"
#include "emitters/quantize/quantize.hpp"
#include "emitters/rows/rows.hpp"

namespace ptxgen::emitters {
namespace {

std::string tuning_key(const Untuned auto& problem) { return std::string{problem.kName}; }
std::vector<Part> tunable_parts(const Untuned auto& /*problem*/) { return {}; }
std::vector<Candidate> candidates(const Untuned auto& /*problem*/, const Job& /*job*/, const Part& /*part*/) {
  return {};
}
std::optional<std::string> refusal(const Untuned auto& problem, const Job& /*job*/, const Pin& /*pin*/) {
  return fmt::format("{} has no schedule", problem.kName);
}

template <class Own>
constexpr PartKind parts_of() {
  if constexpr (Untuned<Own>) {
    return PartKind::Steps;
  } else {
    return Own::kParts;
  }
}

}  // namespace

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
  return std::visit([]<class Own>(const Own& /*own*/) { return parts_of<Own>(); }, problem.operation);
}

std::vector<Part> tunable_parts(const Problem& problem) {
  return std::visit([](const auto& own) { return tunable_parts(own); }, problem.operation);
}

Problem cut_after(Problem problem, const Part& part) {
  std::visit(
      [&]<class Own>(Own& own) {
        if constexpr (parts_of<Own>() == PartKind::Rows) own.m.max = part.last;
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
