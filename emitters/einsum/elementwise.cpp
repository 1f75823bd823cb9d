#include "emitters/einsum/elementwise.hpp"

#include <algorithm>
#include <stdexcept>

#include <fmt/format.h>

#include "emitters/einsum/einsum.hpp"
#include "emitters/einsum/kernels/index_kernel.hpp"
#include "emitters/einsum/planning/index_width.hpp"
#include "emitters/einsum/planning/problem_sizes.hpp"
#include "emitters/kit/activate.hpp"
#include "emitters/kit/module_builder.hpp"

namespace ptxgen::emitters {
namespace {

using dsl::Value;
using model::Expr;

/// The bounds are selections, since PTX's min and max would turn a NaN into a number.
Value first_term(const ElementwiseProblem& problem, Value value) {
  if (problem.min) value = select(value < *problem.min, *problem.min, value);
  if (problem.max) value = select(value > *problem.max, *problem.max, value);
  if (problem.offset) {
    value = fma(value, problem.factor.value_or(1), *problem.offset);
  } else if (problem.factor) {
    value = value * *problem.factor;
  }
  return problem.activation ? Value{activate(*problem.activation, value)} : value;
}

Value result_of(const ElementwiseProblem& problem, const std::vector<Value>& inputs) {
  using enum ElementwiseProblem::Operator;
  Value first = first_term(problem, inputs[0]);
  if (!problem.joined_by) return first;
  switch (*problem.joined_by) {
    case Add:
      return first + inputs[1];
    case Subtract:
      return first - inputs[1];
    case Multiply:
      return first * inputs[1];
    case Divide:
      return first / inputs[1];
  }
  throw std::logic_error("an operator has no arithmetic");
}

IndexProgram program_of(const EinsumProblem& layout, const ProblemSizes& sizes, const model::Kernel& interface) {
  IndexProgram program{.inputs = static_cast<int>(layout.inputs.size())};
  for (int axis = 0; axis < std::ssize(layout.axes); ++axis) program.kept.push_back({sizes.extent(axis)});
  for (int tensor = 0; tensor <= program.output(); ++tensor) {
    const model::Operand& operand = interface.operands[tensor];
    program.tensors.push_back(
        {operand.element, tensor, 0, static_cast<int>(std::min<std::int64_t>(operand.alignment, 16))});
    const AxisStrides strides = sizes.axis_strides(layout.operand(tensor));
    for (int axis = 0; axis < program.axes(); ++axis) program.kept[axis].strides.push_back(stride_along(strides, axis));
  }
  return simplified(std::move(program));
}

}  // namespace

void describe(const ElementwiseProblem& problem, model::Kernel& kernel) {
  describe(problem.layout, kernel);
  kernel.view.reset();
}

// Sizes that are given at launch get variants with and without whole vectors, and with and without 32-bit indices.
Emitted emit(const ElementwiseProblem& problem, const Job& job) {
  ModuleBuilder module{job.interface.name + ": elementwise", job.target()};
  const EinsumProblem& layout = problem.layout;
  int entries = 0;
  for (const ProblemSizes& sizes : sizes_of_variants(layout)) {
    const IndexProgram program = program_of(layout, sizes, job.interface);
    const auto add_variant = [&](const Expr& guard, bool wide) {
      IndexSchedule schedule = choose_schedule(job.card, program);
      schedule.wide = wide;
      module.add({guard, "generic", to_string(schedule)},
                 emit_index_program(job.interface, fmt::format("{}_{}", job.entry_prefix(), entries++), program,
                                    schedule, 1, job.target(), std::bind_front(result_of, std::cref(problem))));
    };
    if (const Expr narrow = fits_narrow_indices({program}); !narrow.constant()) add_variant(sizes.guard(narrow), false);
    add_variant(sizes.guard(), may_need_wide_indices(program));
  }
  return module.finish();
}

}  // namespace ptxgen::emitters
