// What einsum.hpp tells of a problem without emitting it.
#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "emitters/einsum/einsum.hpp"
#include "emitters/einsum/planning/index_width.hpp"
#include "emitters/einsum/planning/lowering.hpp"

namespace ptxgen::emitters {
namespace {

using model::Expr;

std::vector<Expr> expressions(const std::vector<Size>& sizes) {
  std::vector<Expr> all;
  all.reserve(sizes.size());
  for (const Size& size : sizes) all.push_back(size.expr());
  return all;
}

/// An upper bound for the parameters of the program's kernel.
std::size_t parameters(const IndexProgram& program) {
  constexpr std::size_t kCountsAndFlags = 8;
  std::set<std::string> strides;
  std::size_t count = program.tensors.size() + kCountsAndFlags;
  for (const std::vector<IndexAxis>* axes : {&program.kept, &program.summed}) {
    for (const IndexAxis& axis : *axes) {
      count += axis.extent.constant() ? 0 : 3;
      for (const Size& stride : axis.strides) {
        if (!stride.constant()) strides.insert(stride.expr().text());
      }
    }
  }
  return count + strides.size();
}

}  // namespace

void describe(const EinsumProblem& problem, model::Kernel& kernel) {
  const ProblemSizes sizes{problem, false};
  const auto add = [&](std::string name, model::OperandRole role, const EinsumOperand& operand) {
    kernel.operands.push_back({std::move(name), role, operand.element, expressions(sizes.shape(operand)),
                               expressions(sizes.strides(operand)), info(operand.element).alignment});
  };
  for (const EinsumVariable& variable : problem.variables) kernel.variables.push_back(variable.range);
  for (const EinsumOperand& input : problem.inputs)
    add("in" + std::to_string(kernel.operands.size()), model::OperandRole::Input, input);
  add("out", problem.accumulates ? model::OperandRole::InOut : model::OperandRole::Output, problem.output);
  if (problem.accumulates) {
    kernel.scalars = {"alpha", "beta"};
    kernel.scalar_element = arithmetic_of(problem).sum;
  }

  const auto is_rearranged = [&](int axis) {
    return axis == EinsumOperand::kBroadcast || sizes.extent(axis) == 1 ||
           std::ranges::count(problem.output.axes, axis) != 0;
  };
  const EinsumOperand& first = problem.inputs[0];
  const bool keeps_values = first.element == problem.output.element && !first.conjugate && !problem.accumulates;
  if (problem.inputs.size() == 1 && keeps_values && std::ranges::all_of(first.axes, is_rearranged)) {
    const AxisStrides strides = sizes.axis_strides(first);
    kernel.view.emplace();
    for (const int axis : problem.output.axes) kernel.view->push_back(stride_along(strides, axis).expr());
  }
}

std::optional<EinsumObstacle> einsum_obstacle(const EinsumProblem& problem) {
  const std::optional<EinsumPlan> plan = plan_einsum(problem);
  if (!plan) {
    const std::optional<std::int64_t> limit = sufficient_workspace(problem);
    return {
        {"workspace_limit",
         fmt::format(R"(the contraction does not fit a "workspace_limit" of {} bytes, or only in too many slices; {})",
                     problem.workspace_limit,
                     limit ? fmt::format("it fits {}", *limit) : "no limit is enough, so split the contraction")}};
  }
  const bool forced = problem.route == EinsumRoute::Generic;
  for (const TreeStep& step : plan->tree) {
    if (volume(step.axes, plan->network.extents) < static_cast<double>(kMostWideIndex)) continue;
    constexpr std::string_view kCause = "one step would sum 2^61 products or more";
    if (problem.path) return {{"path", fmt::format("{}; give another path, or none", kCause)}};
    return {{forced ? "route" : "shapes",
             fmt::format("{}; {}", kCause, forced ? "choose auto or tree" : "split the contraction")}};
  }
  for (const IndexProgram& program : lower_tree(problem, *plan, ProblemSizes{problem, false}).programs) {
    if (parameters(program) <= model::kMaxArguments) continue;
    return {{problem.path ? "path" : "route",
             fmt::format("one step would need more than {} kernel parameters; {}, or fix some sizes",
                         model::kMaxArguments, problem.path ? "give it fewer operands" : "choose tree")}};
  }
  return std::nullopt;
}

double planned_flops(const EinsumProblem& problem) {
  const EinsumPlan plan = plan_einsum(problem).value();
  const int per_point = plan.network.is_complex ? 8 : 2;
  double flops = 0;
  for (const TreeStep& step : plan.tree) {
    // A step is done again for every slice of an axis that it does not have.
    double runs = 1;
    for (const int axis : plan.sliced - step.axes) runs *= std::ceil(plan.network.extents[axis] / plan.lengths[axis]);
    flops += per_point * runs * volume(step.axes, plan.network.extents);
  }
  return flops;
}

std::string tuning_key(const EinsumProblem& einsum) {
  const model::Element element = einsum.inputs[0].element;
  std::string key = fmt::format("{} {} {} {} {}", einsum.equation, info(element).name, static_cast<int>(einsum.route),
                                einsum.workspace_limit, einsum.round_intermediates);
  const auto add_size = [&](const EinsumSize& size) { key += fmt::format(" {}:{}", size.variable, size.value); };
  for (const auto& [range, typical, is_guessed] : einsum.variables)
    key += fmt::format(" {} {} {}", range.max, range.multiple_of, typical);
  for (const EinsumAxis& axis : einsum.axes) add_size(axis.extent);
  for (std::size_t i = 0; i < einsum.operands(); ++i) {
    const EinsumOperand& operand = einsum.operand(i);
    key += fmt::format(" [{}]{}{}", fmt::join(operand.axes, ","),
                       operand.element == element ? "" : info(operand.element).name, operand.conjugate ? "*" : "");
    for (const EinsumSize& stride : operand.strides) add_size(stride);
  }
  if (einsum.accumulates) key += " accumulates";
  if (einsum.path) key += fmt::format(" {}", *einsum.path);
  return key;
}

}  // namespace ptxgen::emitters
