// What einsum.hpp tells of a problem without emitting it.
#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "emitters/einsum/einsum.hpp"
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
  constexpr std::size_t kCountsAndFlags = 4;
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
    kernel.operands.push_back({std::move(name), role, problem.dtype, expressions(sizes.shape(operand)),
                               expressions(sizes.strides(operand)), info(problem.dtype).alignment});
  };
  for (const EinsumVariable& variable : problem.variables) kernel.variables.push_back(variable.range);
  for (const EinsumOperand& input : problem.inputs)
    add("in" + std::to_string(kernel.operands.size()), model::OperandRole::Input, input);
  add("out", model::OperandRole::Output, problem.output);

  const auto is_rearranged = [&](int axis) {
    return axis == EinsumOperand::kBroadcast || sizes.extent(axis) == 1 ||
           std::ranges::count(problem.output.axes, axis) != 0;
  };
  if (problem.inputs.size() == 1 && std::ranges::all_of(problem.inputs[0].axes, is_rearranged)) {
    const std::vector<Size> strides = sizes.axis_strides(problem.inputs[0]);
    kernel.view.emplace();
    for (const int axis : problem.output.axes)
      kernel.view->push_back(axis == EinsumOperand::kBroadcast ? 0 : strides[axis].expr());
  }
}

std::optional<EinsumObstacle> einsum_obstacle(const EinsumProblem& problem) {
  const std::optional<EinsumPlan> plan = plan_einsum(problem);
  if (!plan)
    return {{"workspace_limit", "the contraction does not fit this, or only in too many slices; raise the limit"}};
  const bool forced = problem.route == EinsumRoute::Generic;
  for (const TreeStep& step : plan->tree) {
    if (volume(step.axes, plan->network.extents) < static_cast<double>(kMostWideIndex)) continue;
    return {{forced ? "route" : "shapes", fmt::format("one step would sum 2^61 products or more; {}",
                                                      forced ? "choose auto or tree" : "split the contraction")}};
  }
  for (const IndexProgram& program : lower_tree(problem, *plan, ProblemSizes{problem, false}, 1).programs) {
    if (parameters(program) <= model::kMaxArguments) continue;
    return {{"route", fmt::format("one step would need more than {} kernel parameters; choose tree, or fix some sizes",
                                  model::kMaxArguments)}};
  }
  return std::nullopt;
}

double planned_flops(const EinsumProblem& problem) {
  const EinsumPlan plan = plan_einsum(problem).value();
  double flops = 0;
  for (const TreeStep& step : plan.tree) {
    // A step is done again for every slice of an axis that it does not have.
    double runs = 1;
    for (std::size_t axis = 0; axis < plan.lengths.size(); ++axis) {
      if (has(plan.sliced & ~step.axes, axis)) runs *= std::ceil(plan.network.extents[axis] / plan.lengths[axis]);
    }
    flops += 2 * runs * volume(step.axes, plan.network.extents);
  }
  return flops;
}

std::string tuning_key(const EinsumProblem& einsum) {
  std::string key = fmt::format("{} {} {} {} {}", einsum.equation, info(einsum.dtype).name,
                                static_cast<int>(einsum.route), einsum.workspace_limit, einsum.round_intermediates);
  const auto add_size = [&](const EinsumSize& size) { key += fmt::format(" {}:{}", size.variable, size.value); };
  for (const auto& [range, typical] : einsum.variables)
    key += fmt::format(" {} {} {}", range.max, range.multiple_of, typical);
  for (const EinsumAxis& axis : einsum.axes) add_size(axis.extent);
  std::vector operands = einsum.inputs;
  operands.push_back(einsum.output);
  for (const EinsumOperand& operand : operands) {
    key += fmt::format(" [{}]", fmt::join(operand.axes, ","));
    for (const EinsumSize& stride : operand.strides) add_size(stride);
  }
  return key;
}

}  // namespace ptxgen::emitters
