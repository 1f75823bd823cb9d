#include "emitters/einsum/planning/problem_sizes.hpp"

#include <algorithm>

#include "emitters/einsum/planning/memory_units.hpp"

namespace ptxgen::emitters {
namespace {

using model::Expr;

Size variable_size(const model::Variable& range, double typical, std::int64_t multiple_of) {
  return {Expr::variable(range.name),
          {static_cast<double>(std::max(range.max, -range.min)), typical, multiple_of, range.min < 0}};
}

Expr equal(const Expr& a, const Expr& b) { return min(at_most(a, b), at_most(b, a)); }

}  // namespace

bool has_named_extents(const EinsumProblem& problem) {
  return std::ranges::any_of(problem.axes, is_named, &EinsumAxis::extent);
}

Size stride_along(const AxisStrides& strides, int axis) {
  const auto found = strides.find(axis);
  return found == strides.end() ? 0 : found->second;
}

ProblemSizes::ProblemSizes(const EinsumProblem& problem, bool aligned) : problem_(problem) {
  for (const auto& [range, typical, is_guessed] : problem.variables)
    variables_.push_back(variable_size(range, static_cast<double>(typical), range.multiple_of));
  std::vector<EinsumOperand> operands = problem.inputs;
  operands.push_back(problem.output);
  for (const EinsumOperand& operand : operands) {
    const int last = operand.axes.empty() ? EinsumOperand::kBroadcast : operand.axes.back();
    if (aligned && last != EinsumOperand::kBroadcast && is_named(problem.axes[last].extent))
      assume_vectors(problem.axes[last].extent.variable, operand.element);
  }

  // Dynamic strides are expected to be in the order of dense ones.
  for (const EinsumOperand& operand : operands) {
    const std::vector<Size> dense = dense_strides(operand);
    for (std::size_t i = 0; i < operand.strides.size(); ++i) {
      if (!is_named(operand.strides[i])) continue;
      const int variable = operand.strides[i].variable;
      variables_[variable] = variable_size(problem.variables[variable].range, dense[i].typical(), 1);
      if (!aligned || shape(operand)[i] == 1) continue;
      if (i + 1 == operand.strides.size()) {
        assumptions_.push_back(equal(variables_[variable].expr(), 1));
        variables_[variable] = 1;
      } else if (dense[i].alignment(kVectorBytes) * info(operand.element).block_bytes >= kVectorBytes) {
        assume_vectors(variable, operand.element);
      }
    }
  }
}

void ProblemSizes::assume_vectors(int variable, model::Element element) {
  const int length = kVectorBytes / info(element).block_bytes;
  Size& size = variables_[variable];
  if (size.alignment(length) == length || size.max() < length) return;
  assumptions_.push_back(equal(size.expr() % length, 0));
  size = variable_size(problem_.variables[variable].range, size.typical(), length);
}

Size ProblemSizes::extent(int axis) const { return size_of(problem_.axes[axis].extent); }

std::vector<Size> ProblemSizes::shape(const EinsumOperand& operand) const {
  std::vector<Size> extents;
  extents.reserve(operand.axes.size());
  for (const int axis : operand.axes) extents.push_back(axis == EinsumOperand::kBroadcast ? 1 : extent(axis));
  return extents;
}

std::vector<Size> ProblemSizes::dense_strides(const EinsumOperand& operand) const {
  const std::vector<Size> extents = shape(operand);
  // The other extents of an empty operand may be too large to multiply.
  std::vector<Size> strides(extents.size(), 1);
  if (std::ranges::count(extents, Size{0}) != 0) return strides;
  for (std::size_t i = extents.size(); i-- > 1;) strides[i - 1] = strides[i] * extents[i];
  return strides;
}

std::vector<Size> ProblemSizes::strides(const EinsumOperand& operand) const {
  if (operand.strides.empty()) return dense_strides(operand);
  std::vector<Size> strides;
  strides.reserve(operand.strides.size());
  for (const EinsumSize& stride : operand.strides) strides.push_back(size_of(stride));
  return strides;
}

AxisStrides ProblemSizes::axis_strides(const EinsumOperand& operand) const {
  const std::vector<Size> by_dimension = strides(operand);
  AxisStrides by_axis;
  for (std::size_t i = 0; i < operand.axes.size(); ++i) {
    if (const int axis = operand.axes[i]; axis != EinsumOperand::kBroadcast)
      by_axis[axis] = by_axis[axis] + by_dimension[i];
  }
  return by_axis;
}

std::vector<ProblemSizes> sizes_of_variants(const EinsumProblem& problem) {
  std::vector<ProblemSizes> all;
  if (ProblemSizes aligned{problem, true}; !aligned.assumptions().empty()) all.push_back(std::move(aligned));
  all.emplace_back(problem, false);
  return all;
}

}  // namespace ptxgen::emitters
