// Copies of a contraction's tensors in the workspace, for the few layouts that no tile can read or write well: a batch
// axis with unit stride, operands whose rows run along different summed axes, and rows that are not aligned.
#pragma once

#include "emitters/einsum/planning/contraction.hpp"

namespace ptxgen::emitters {

struct Relayout {
  std::vector<IndexProgram> before;
  IndexProgram program;
  std::optional<IndexProgram> after;
  Size bytes;
};

/// The sets of tensors that may be worth a copy.
std::vector<std::vector<int>> relayout_candidates(const IndexProgram& program, const Contraction& roles);

/// The copies lie in the workspace from `offset` on.
Relayout lay_out_anew(const IndexProgram& program, const Contraction& roles, const std::vector<int>& tensors,
                      const Size& offset);

}  // namespace ptxgen::emitters
