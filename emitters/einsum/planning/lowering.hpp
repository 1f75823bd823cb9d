// From a plan to the index programs that are launched.
#pragma once

#include "emitters/einsum/planning/index_program.hpp"
#include "emitters/einsum/planning/plan.hpp"
#include "emitters/einsum/planning/problem_sizes.hpp"

namespace ptxgen::emitters {

struct LoweredTree {
  /// Simplified; one for each step of the tree, in the slice that the loops' indices name.
  std::vector<IndexProgram> programs;
  std::vector<model::Loop> loops;
  Size workspace_bytes;
};

struct LoweringOptions {
  std::int64_t align = 1;        ///< Of the operands, beyond their elements.
  bool multiplies_bf16 = false;  ///< Temporaries may be kept as the parts that tensor cores take.
};

LoweredTree lower_tree(const EinsumProblem& problem, const EinsumPlan& plan, const ProblemSizes& sizes,
                       const LoweringOptions& options = {});

/// The program for sizes at which an extent is 0: every sum is empty.
IndexProgram empty_sums(const EinsumProblem& problem, const ProblemSizes& sizes);

}  // namespace ptxgen::emitters
