#include "emitters/einsum/planning/contraction.hpp"

#include <tuple>

namespace ptxgen::emitters {

std::optional<Contraction> as_contraction(const IndexProgram& program) {
  Contraction contraction;
  std::vector<int> pair;
  for (int input = 0; input < program.inputs; ++input) {
    (moves_along_sum(program, input) ? pair : contraction.factors).push_back(input);
  }
  if (pair.size() != 2) return std::nullopt;
  std::tie(contraction.a, contraction.b) = std::pair{pair[0], pair[1]};

  for (int axis = 0; axis < program.axes(); ++axis) {
    const bool in_a = program.stride(contraction.a, axis) != 0, in_b = program.stride(contraction.b, axis) != 0;
    if (program.is_summed(axis)) {
      contraction.depth.push_back(axis);
    } else if (in_a == in_b) {
      contraction.batch.push_back(axis);
    } else {
      (in_a ? contraction.rows : contraction.columns).push_back(axis);
    }
  }
  if (contraction.rows.empty() || contraction.columns.empty()) return std::nullopt;
  return contraction;
}

}  // namespace ptxgen::emitters
