#include "emitters/linear/linear.hpp"

#include <stdexcept>

#include <fmt/format.h>

#include "emitters/matmul/skinny/kernel.hpp"
#include "emitters/matmul/wide/kernel.hpp"
#include "emitters/module_builder.hpp"

namespace ptxgen::emitters {
namespace {

using model::Expr;
using model::OperandRole;

/// Of two sizes.
Expr larger(const Expr& a, const Expr& b) {
  if (a.constant() == 0) return b;
  return b.constant() == 0 ? a : max(a, b);
}

/// With a new axis at `axis`, which is 0 or 1, along which what lies within it repeats.
model::Operand repeated(model::Operand operand, int axis, std::int64_t count) {
  const Expr stride = axis == 0 ? operand.shape[0] * operand.strides[0] : operand.strides[0];
  if (axis == 1) operand.strides[0] = stride * count;
  operand.shape.insert(operand.shape.begin() + axis, count);
  operand.strides.insert(operand.strides.begin() + axis, stride);
  return operand;
}

}  // namespace

void describe(const LinearProblem& problem, model::Kernel& kernel) {
  const model::WeightInfo& weight = info(problem.weight.kind);
  const Expr m = declare(kernel, "m", problem.m, 0);
  const Expr n = declare(kernel, "n", problem.n, 1);
  const Expr k = declare(kernel, "k", problem.k, weight.k_multiple, weight.k_multiple);
  kernel.op = "linear";
  kernel.weights = {problem.weight, n, k, problem.matrices(), problem.gate.has_value()};
  const auto add_rows = [&](model::Operand operand, bool per_slot) {
    if (per_slot) operand = repeated(std::move(operand), 1, problem.slots());
    kernel.operands.push_back(std::move(operand));
  };
  const auto add_weights = [&](model::Operand operand) {
    if (problem.stack) operand = repeated(std::move(operand), 0, problem.matrices());
    kernel.operands.push_back(std::move(operand));
  };

  const bool x_per_slot = problem.stack && problem.stack->x_per_slot;
  add_rows(matrix("x", OperandRole::Input, problem.input, m, k, problem.x_stride), x_per_slot);
  if (const std::int64_t columns = problem.x_scale_columns())
    add_rows(matrix("x_scales", OperandRole::Input, model::Element::F32, m, ceil_div(k, columns)), x_per_slot);
  if (problem.routed()) add_rows(matrix("ids", OperandRole::Input, model::Element::I32, m, problem.slots()), false);
  if (problem.weight.kind == model::WeightKind::Fp8) kernel.scalars.emplace_back("alpha");
  for (int plane = 0; plane < problem.planes(); ++plane) {
    add_weights(matrix(plane_name("w", plane), OperandRole::Weight, weight.codes, n, k));
    if (const auto& scales = problem.weight.scales) {
      add_weights(matrix(plane_name("scales", plane), OperandRole::Weight, scales->element, ceil_div(n, scales->rows),
                         ceil_div(k, scales->columns)));
    }
  }
  if (problem.bias) add_weights({"bias", OperandRole::Input, problem.output, {n}, {1}, info(problem.output).alignment});
  add_rows(matrix("y", OperandRole::Output, problem.output, m, n, problem.y_stride), problem.stack.has_value());
}

std::string to_string(const LinearProblem& problem) {
  std::string text = fmt::format("linear, {} x times {} weights to {}, {}, {}, {}", info(problem.input).name,
                                 info(problem.weight.kind).name, info(problem.output).name, to_string("m", problem.m),
                                 to_string("n", problem.n), to_string("k", problem.k));
  if (const auto& plane = problem.weight.scales) {
    text += fmt::format(", {} scales for {} x {}", info(plane->element).name, plane->rows, plane->columns);
  }
  if (problem.x_stride) text += fmt::format(", x_stride = {}", *problem.x_stride);
  if (problem.y_stride) text += fmt::format(", y_stride = {}", *problem.y_stride);
  if (const auto& stack = problem.stack) {
    text += stack->routed ? fmt::format(", {} of {} experts", stack->slots, stack->matrices)
                          : fmt::format(", {} groups", stack->matrices);
    if (stack->routed && stack->x_per_slot) text += ", x for each";
  }
  if (problem.bias) text += ", bias";
  if (problem.gate) text += problem.gate->limit ? fmt::format(", swiglu up to {}", *problem.gate->limit) : ", swiglu";
  return text;
}

Emitted emit(const Problem& problem, const ptx::Target& target, const std::vector<Bucket>& buckets) {
  const auto& linear = std::get<LinearProblem>(problem.operation);
  const model::Kernel interface = describe(problem);
  ModuleBuilder module{problem.name + ": " + to_string(linear), target};
  // A variant asks for as much as any smaller m does, so that a workspace for the largest m serves them all.
  Expr earlier_workspace = 0;
  for (const Bucket& bucket : buckets) {
    const LinearProblem part = narrowed(linear, bucket.most_rows);
    const std::string name = fmt::format("{}_m{}", entry_prefix(problem), bucket.most_rows);
    const Expr guard = &bucket == &buckets.back() ? 1 : at_most(expression("m", linear.m), bucket.most_rows);
    model::Variant variant{guard, route_of(bucket.schedule), to_string(bucket.schedule), earlier_workspace};
    if (const auto reason = refusal(part, problem.align, bucket.schedule, target)) {
      throw std::invalid_argument(
          fmt::format("{} cannot take the schedule {}: {}", problem.name, variant.schedule, *reason));
    }
    if (const auto* wide = std::get_if<WideSchedule>(&bucket.schedule)) {
      const WidePlan plan{interface, part, {part, problem.align, target}, *wide, target};
      variant.workspace_bytes = larger(earlier_workspace, plan.workspace_bytes);
      LinearProblem at_top = part;
      at_top.m.ranged = false;
      earlier_workspace =
          larger(earlier_workspace, WidePlan{interface, at_top, plan.geometry, *wide, target}.workspace_bytes);
      std::vector<Launchable> steps = emit_wide(plan, name);
      label(steps[steps.size() - (wide->splits_in_workspace() ? 2 : 1)].entry, variant);
      module.add(variant, std::move(steps));
    } else if (const auto* skinny = std::get_if<SkinnySchedule>(&bucket.schedule)) {
      module.add(variant, emit_skinny(interface, name, part, *skinny, target));
    } else {
      module.add(variant, emit_plain(interface, name, part, std::get<PlainSchedule>(bucket.schedule), target));
    }
  }
  return module.finish();
}

}  // namespace ptxgen::emitters
