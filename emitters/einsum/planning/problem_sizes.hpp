#pragma once

#include <map>

#include "emitters/einsum/planning/size.hpp"
#include "emitters/einsum/problem.hpp"

namespace ptxgen::emitters {

/// A tensor's strides, by the axes of the problem.
using AxisStrides = std::map<int, Size>;

/// 0 along an axis that it lacks.
Size stride_along(const AxisStrides& strides, int axis);

/// A problem's extents and strides as sizes.
class ProblemSizes {
 public:
  /// With `aligned`, launch variables are taken to be what vectors need, and what most callers give: the extent of an
  /// operand's last dimension fills whole vectors, and of its dynamic strides the last is 1 and the others fill whole
  /// vectors too.
  ProblemSizes(const EinsumProblem& problem, bool aligned);

  /// Truth values that hold where those assumptions do.
  const std::vector<model::Expr>& assumptions() const { return assumptions_; }

  Size extent(int axis) const;

  /// One for each dimension.
  std::vector<Size> shape(const EinsumOperand& operand) const;
  std::vector<Size> strides(const EinsumOperand& operand) const;

  AxisStrides axis_strides(const EinsumOperand& operand) const;

 private:
  Size size_of(const EinsumSize& size) const { return size.variable < 0 ? size.value : variables_[size.variable]; }
  std::vector<Size> dense_strides(const EinsumOperand& operand) const;
  void assume_vectors(int variable, model::Element element);

  const EinsumProblem& problem_;
  std::vector<Size> variables_;
  std::vector<model::Expr> assumptions_;
};

}  // namespace ptxgen::emitters
