// An einsum's route: its tree, where the temporaries lie, and the slices in which it runs to fit the workspace.
#pragma once

#include <optional>

#include "emitters/einsum/planning/tree.hpp"
#include "emitters/einsum/problem.hpp"
#include "emitters/kit/card.hpp"

namespace ptxgen::emitters {

struct EinsumPlan {
  Network network;
  Tree tree;
  bool pairwise = false;

  /// For each step but the last, the part of the workspace that has its result. Results that are never alive together
  /// share one.
  std::vector<int> slots;
  int slot_count = 0;

  /// The whole tree runs once for each slice of the axes in `sliced`. `lengths` has, for every axis, the most of it
  /// that one run covers.
  AxisSet sliced = 0;
  std::vector<double> lengths;
  /// Slices of a summed axis add up in f32 in the workspace, since the output is narrower.
  bool has_carry = false;

  double most_workspace = 0;  ///< In bytes.
  double typical_slices = 1;
  double microseconds = 0;
};

/// Nothing if no plan of the problem's route fits the workspace in a sensible time.
std::optional<EinsumPlan> plan_einsum(const EinsumProblem& problem);

model::Element temporary_element(const EinsumProblem& problem);

}  // namespace ptxgen::emitters
