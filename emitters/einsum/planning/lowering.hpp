// From a plan to the index programs that are launched.
#pragma once

#include "emitters/einsum/planning/index_program.hpp"
#include "emitters/einsum/planning/plan.hpp"
#include "emitters/einsum/planning/problem_sizes.hpp"

namespace ptxgen::emitters {

struct LoweredTree {
  std::vector<IndexProgram> programs;  ///< Simplified; one for each step of the tree.
  std::vector<model::Loop> loops;      ///< Over the slices.
  Size workspace_bytes;
};

/// The programs of the slice that the loops' indices name. `alignment` is that of the operands.
LoweredTree lower_tree(const EinsumProblem& problem, const EinsumPlan& plan, const ProblemSizes& sizes, int alignment);

/// Those of the first slice, which is as large as any. They use no index, so guards may be made of them.
LoweredTree lower_first_slice(const EinsumProblem& problem, const EinsumPlan& plan, const ProblemSizes& sizes,
                              int alignment);

}  // namespace ptxgen::emitters
