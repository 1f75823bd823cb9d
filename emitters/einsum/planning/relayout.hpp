// Copies of a contraction's tensors in the workspace, which turn it into one that tiles can do well. They serve
//
// - layouts that no tile reads or writes well: a batch axis with unit stride, operands whose rows run along different
//   summed axes, and rows that are not aligned;
// - tensor cores, which take an f32 as its parts in bf16;
// - complex products. With a = x + iy, a b is x b + y (ib). So if b is copied as both b and ib, a and the output are
//   real tensors as they lie, with a sum and columns that are twice as long.
#pragma once

#include "emitters/einsum/planning/contraction.hpp"
#include "ptxgen/ptx/target.hpp"

namespace ptxgen::emitters {

struct Copies {
  Contraction roles;
  std::vector<int> tensors;
  bool in_parts = false;
};

/// The choices of copies that may be the fastest. For a real program, the first copies nothing.
std::vector<Copies> likely_copies(const IndexProgram& program, const Contraction& roles, const ptx::Target& target);

struct Relayout {
  std::vector<IndexProgram> before;
  IndexProgram program;  ///< Of real tensors.
  std::optional<IndexProgram> after;
  Size bytes;
};

/// The copies lie in the workspace from `offset` on.
Relayout lay_out_anew(const IndexProgram& program, const Copies& copies, const Size& offset);

}  // namespace ptxgen::emitters
