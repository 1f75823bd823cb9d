#include "emitters/quantize/quantize.hpp"

#include <fmt/format.h>

#include "emitters/kit/module_builder.hpp"

namespace ptxgen::emitters {

using model::Element;
using model::OperandRole;

void describe(const QuantizeProblem& problem, model::Kernel& kernel) {
  const int k_multiple = info(problem.output).block_values;
  const model::Expr m = declare(kernel, "m", problem.m, 0);
  const model::Expr k = declare(kernel, "k", problem.k, k_multiple, k_multiple);
  kernel.operands = {matrix("x", OperandRole::Input, problem.input, m, k),
                     matrix("y", OperandRole::Output, problem.output, m, k)};
  if (problem.scale == E4m3Scale::Given) kernel.scalars = {"scale"};
  if (problem.has_y_scales()) {
    kernel.operands.push_back(matrix("y_scales", OperandRole::Output, Element::F32, m, ceil_div(k, problem.block)));
  }
}

std::string to_string(const QuantizeProblem& problem) {
  return fmt::format("quantize, {} to {}, {}, {}", info(problem.input).name, info(problem.output).name,
                     to_string("m", problem.m), to_string("k", problem.k));
}

Emitted emit(const QuantizeProblem& problem, const Job& job) {
  return problem.output == Element::E4M3 ? emit_e4m3(problem, job) : emit_q8_1(problem, job);
}

}  // namespace ptxgen::emitters
