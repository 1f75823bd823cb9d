#include "emitters/einsum/planning/index_width.hpp"

#include <algorithm>

namespace ptxgen::emitters {
namespace {

/// Every index and offset of the program is below one of these.
std::vector<Size> index_bounds(const IndexProgram& program) {
  std::vector<Size> bounds{points(program.kept), points(program.summed)};
  // The kernel adds a tensor's kept and summed offsets only after it has widened each.
  for (const std::vector<IndexAxis>* axes : {&program.kept, &program.summed}) {
    for (std::size_t tensor = 0; tensor < program.tensors.size(); ++tensor) {
      Size span;
      for (const IndexAxis& axis : *axes) span = span + axis.extent * axis.strides[tensor].magnitude();
      bounds.push_back(span);
    }
  }
  return bounds;
}

}  // namespace

bool may_need_wide_indices(const IndexProgram& program) {
  return std::ranges::any_of(index_bounds(program), [](const Size& bound) { return bound.max() > kMostNarrowIndex; });
}

model::Expr fits_narrow_indices(const std::vector<IndexProgram>& programs) {
  std::vector<model::Expr> bounds;
  for (const IndexProgram& program : programs) {
    for (const Size& bound : index_bounds(program)) {
      if (bound.max() <= kMostNarrowIndex) continue;
      if (bound.constant()) return 0;
      bounds.push_back(bound.expr());
    }
  }
  return at_most(in_first_slice(combine_all(model::Operator::Max, bounds, 0)), kMostNarrowIndex);
}

}  // namespace ptxgen::emitters
