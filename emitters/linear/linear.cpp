#include "emitters/linear/linear.hpp"

#include <stdexcept>

#include <fmt/format.h>

#include "emitters/formats/stored_weights.hpp"
#include "emitters/kit/module_builder.hpp"
#include "emitters/linear/around.hpp"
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

/// All that sets it apart from a bare product, in order.
std::vector<std::string> stage_names(const LinearProblem& problem) {
  std::vector<std::string> names;
  if (problem.norm) names.push_back(fmt::format("rms epsilon={}", problem.norm->epsilon));
  if (problem.precision != Precision::Default)
    names.push_back(fmt::format("precision={}", name_of(problem.precision, kPrecisionNames)));
  for (const OutputStage& stage : problem.stages) names.push_back(to_string(stage));
  return names;
}

void add_in_order(ModuleBuilder& module, const model::Variant& variant, Launches launches) {
  if (launches.before.empty() && launches.after.empty()) return module.add(variant, std::move(launches.product));
  label(launches.product.entry, variant);
  module.add(variant, std::move(launches).in_order());
}

}  // namespace

void describe(const LinearProblem& problem, model::Kernel& kernel) {
  const model::WeightInfo& weight = info(problem.weight.kind);
  const Expr m = declare(kernel, "m", problem.m, 0);
  const auto [n, k] = declare_weight_sizes(kernel, problem.weight, problem.n, problem.k);
  const Expr w_rows = n * problem.branches_in_matrix();
  kernel.weights = {{problem.weight, w_rows, k, problem.matrices(), problem.weight_sets() > 1}};
  kernel.stages = stage_names(problem);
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
  if (problem.norm) kernel.operands.push_back(list("norm_weight", problem.input, k));
  if (!weight.scalar.empty()) kernel.scalars.emplace_back(weight.scalar);
  for (int set = 0; set < problem.weight_sets(); ++set) {
    for (const model::Plane& plane : problem.weight.planes()) {
      const auto [lines, values] = plane.shape(w_rows, k);
      add_weights(matrix(operand_name(plane, set), OperandRole::Weight, plane.element, lines, values));
    }
  }
  const auto add_like_y = [&](const std::string& name, OperandRole role) {
    add_rows(matrix(name, role, problem.output, m, n, problem.y_stride), problem.stack && !problem.has<Combine>());
  };
  for (const auto& [name, shape] : stage_operands(problem)) {
    switch (shape) {
      case StageOperand::Shape::WeightRows:
        add_weights(list(name, problem.output, w_rows));
        break;
      case StageOperand::Shape::Slots:
        add_rows(matrix(name, OperandRole::Input, model::Element::F32, m, problem.slots()), false);
        break;
      case StageOperand::Shape::Output:
        add_like_y(name, OperandRole::Input);
        kernel.operands.back().may_be_output = true;
        break;
    }
  }
  add_like_y("y", OperandRole::Output);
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
  for (const std::string& stage : stage_names(problem)) text += ", " + stage;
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
    const LinearProblem part = narrowed(problem, bucket.most_rows);
    const Expr guard = &bucket == &buckets.back() ? 1 : at_most(expression("m", problem.m), bucket.most_rows);
    model::Variant variant{guard, route_of(bucket.schedule), to_string(bucket.schedule)};
    if (const auto reason = refusal(part, job, bucket.schedule)) {
      throw std::invalid_argument(
          fmt::format("{} cannot take the schedule {}: {}", job.interface.name, variant.schedule, *reason));
    }
    std::visit(
        [&](const auto& schedule) {
          const StepsAround around{job, problem, part, applies_norm(job, part, schedule)};
          const std::string name = fmt::format("{}_m{}", job.entry_prefix(), bucket.most_rows);
          Launches launches = around.surround(name, emit(around.job(), name, around.core(), schedule));
          variant.workspace_bytes = larger(earlier_workspace, launches.workspace_bytes);
          add_in_order(module, variant, std::move(launches));

          LinearProblem at_end = around.core();
          at_end.m.ranged = false;
          earlier_workspace =
              larger(earlier_workspace,
                     around.workspace_bytes(bucket.most_rows, workspace_bytes(around.job(), at_end, schedule)));
        },
        bucket.schedule);
  }
  return module.finish();
}

}  // namespace ptxgen::emitters
