#include "emitters/linear/linear.hpp"

#include <stdexcept>

#include <fmt/format.h>

#include "emitters/kit/module_builder.hpp"
#include "emitters/linear/skinny/kernel.hpp"
#include "emitters/linear/wide/kernel.hpp"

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

void add_in_order(ModuleBuilder& module, const model::Variant& variant, Launches launches) {
  if (launches.before.empty() && launches.after.empty()) return module.add(variant, std::move(launches.product));
  label(launches.product.entry, variant);
  std::vector<Launchable> steps = std::move(launches.before);
  steps.push_back(std::move(launches.product));
  std::ranges::move(launches.after, std::back_inserter(steps));
  module.add(variant, std::move(steps));
}

}  // namespace

void describe(const LinearProblem& problem, model::Kernel& kernel) {
  const model::WeightInfo& weight = info(problem.weight.kind);
  const Expr m = declare(kernel, "m", problem.m, 0);
  const Expr n = declare(kernel, "n", problem.n, weight.n_multiple, weight.n_multiple);
  const Expr k = declare(kernel, "k", problem.k, problem.weight.k_multiple(), problem.weight.k_multiple());
  kernel.weights = {problem.weight, n, k, problem.matrices(), problem.branches() > 1};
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
  if (!weight.scalar.empty()) kernel.scalars.emplace_back(weight.scalar);
  for (int branch = 0; branch < problem.branches(); ++branch) {
    for (const model::Plane& plane : problem.weight.planes()) {
      const auto [lines, values] = plane.shape(n, k);
      add_weights(matrix(operand_name(plane, branch), OperandRole::Weight, plane.element, lines, values));
    }
  }
  for (const OutputStage& stage : problem.stages) {
    kernel.stages.push_back(to_string(stage));
    for (const std::string& name : operands_of(stage))
      add_weights({name, OperandRole::Input, problem.output, {n}, {1}, info(problem.output).alignment});
  }
  add_rows(matrix("y", OperandRole::Output, problem.output, m, n, problem.y_stride), problem.stack.has_value());
}

std::string to_string(const LinearProblem& problem) {
  std::string text = fmt::format("linear, {} x times {} weights to {}, {}, {}, {}", info(problem.input).name,
                                 info(problem.weight.kind).name, info(problem.output).name, to_string("m", problem.m),
                                 to_string("n", problem.n), to_string("k", problem.k));
  if (const auto& plane = problem.weight.scales) {
    text += fmt::format(", {} scales for {} x {}", info(plane->element).name, plane->rows, plane->columns);
  }
  text += problem.weight.choices_text();
  if (problem.x_stride) text += fmt::format(", x_stride = {}", *problem.x_stride);
  if (problem.y_stride) text += fmt::format(", y_stride = {}", *problem.y_stride);
  if (const auto& stack = problem.stack) {
    text += stack->routed ? fmt::format(", {} of {} experts", stack->slots, stack->matrices)
                          : fmt::format(", {} groups", stack->matrices);
    if (stack->routed && stack->x_per_slot) text += ", x for each";
  }
  if (problem.precision != Precision::Default)
    text += fmt::format(", {} precision", kPrecisionNames.at(static_cast<std::size_t>(problem.precision)));
  for (const OutputStage& stage : problem.stages) text += ", " + to_string(stage);
  return text;
}

std::string tuning_key(LinearProblem problem) {
  problem.m = {};
  return to_string(problem);
}

Emitted emit(const LinearProblem& problem, const Job& job) { return emit(problem, job, plan(problem, job)); }

Emitted emit(const LinearProblem& problem, const Job& job, const std::vector<Bucket>& buckets) {
  ModuleBuilder module{job.interface.name + ": " + to_string(problem), job.target()};
  // A variant asks for as much as any smaller m does, so that a workspace for the largest m serves them all.
  Expr earlier_workspace = 0;
  for (const Bucket& bucket : buckets) {
    LinearProblem part = narrowed(problem, bucket.most_rows);
    const Expr guard = &bucket == &buckets.back() ? 1 : at_most(expression("m", problem.m), bucket.most_rows);
    model::Variant variant{guard, route_of(bucket.schedule), to_string(bucket.schedule)};
    if (const auto reason = refusal(part, job, bucket.schedule)) {
      throw std::invalid_argument(
          fmt::format("{} cannot take the schedule {}: {}", job.interface.name, variant.schedule, *reason));
    }
    std::visit(
        [&](const auto& schedule) {
          Launches launches = emit(job, fmt::format("{}_m{}", job.entry_prefix(), bucket.most_rows), part, schedule);
          variant.workspace_bytes = larger(earlier_workspace, launches.workspace_bytes);
          add_in_order(module, variant, std::move(launches));
          part.m.ranged = false;
          earlier_workspace = larger(earlier_workspace, workspace_bytes(job, part, schedule));
        },
        bucket.schedule);
  }
  return module.finish();
}

}  // namespace ptxgen::emitters
