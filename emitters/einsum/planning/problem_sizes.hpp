#pragma once

#include <map>

#include "emitters/einsum/planning/size.hpp"
#include "emitters/einsum/problem.hpp"

namespace ptxgen::emitters {

/// Whether a launch gives it.
inline bool is_named(const EinsumSize& size) { return size.variable != EinsumSize::kFixed; }

bool has_named_extents(const EinsumProblem& problem);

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

  /// Holds where all of them do; the second where `condition` does too.
  model::Expr guard() const { return combine_all(model::Operator::Min, assumptions_, 1); }
  model::Expr guard(const model::Expr& condition) const {
    return assumptions_.empty() ? condition : min(guard(), condition);
  }

  Size extent(int axis) const;

  /// One for each dimension.
  std::vector<Size> shape(const EinsumOperand& operand) const;
  std::vector<Size> strides(const EinsumOperand& operand) const;

  AxisStrides axis_strides(const EinsumOperand& operand) const;

 private:
  Size size_of(const EinsumSize& size) const { return is_named(size) ? variables_[size.variable] : size.value; }
  std::vector<Size> dense_strides(const EinsumOperand& operand) const;
  void assume_vectors(int variable, model::Element element);

  const EinsumProblem& problem_;
  std::vector<Size> variables_;
  std::vector<model::Expr> assumptions_;
};

/// The aligned sizes, if they assume anything, and then those that assume nothing.
std::vector<ProblemSizes> sizes_of_variants(const EinsumProblem& problem);

}  // namespace ptxgen::emitters
