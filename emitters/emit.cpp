#include "emitters/emit.hpp"

#include <algorithm>

#include "emitters/einsum/einsum.hpp"
#include "emitters/linear/bucket_pins.hpp"
#include "emitters/linear/linear.hpp"
#include "emitters/linear/quantize.hpp"

namespace ptxgen::emitters {

model::Kernel describe(const Problem& problem) {
  model::Kernel kernel{.name = problem.name, .tensors = problem.tensors};
  std::visit([&](const auto& operation) { describe(operation, kernel); }, problem.operation);
  for (model::Operand& operand : kernel.operands) operand.alignment = std::max(operand.alignment, problem.align);
  return kernel;
}

Emitted emit(const Problem& problem, const ptx::Target& target, const Pins& pins) {
  if (const auto* linear = std::get_if<LinearProblem>(&problem.operation)) {
    return emit(problem, target, plan(*linear, problem.align, target, pins));
  }
  if (std::holds_alternative<EinsumProblem>(problem.operation)) return emit_einsum(problem, target, pins);
  return emit_quantize(problem, target);
}

}  // namespace ptxgen::emitters
