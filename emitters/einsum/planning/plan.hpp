// An einsum's plan: its tree, where the temporaries lie, and the slices in which it runs to fit the workspace.
#pragma once

#include <optional>

#include "emitters/einsum/planning/tree.hpp"

namespace ptxgen::emitters {

/// Slices of a sum are added one after another, and more than this many could round past the bound on accuracy.
inline constexpr int kMostSummedSlices = 2048;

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
  AxisSet sliced;
  std::vector<double> lengths;
  /// Slices of a summed axis add up in the workspace, since the output is narrower than the sums.
  bool has_carry = false;

  /// The plan serves only the sizes at which its temporaries fit `most_workspace`. If an axis is sliced, each launch
  /// takes slices as long as that allows.
  bool is_fitted_at_launch = false;

  double most_workspace = 0;  ///< In bytes, without the steps' scratch.
  double typical_slices = 1;
  double microseconds = 0;
};

/// For all sizes. Nothing if no plan of the problem's route fits the workspace in a sensible time.
std::optional<EinsumPlan> plan_einsum(const EinsumProblem& problem);

/// One that is sliced until its steps have room for their copies too. With named extents, it suits only large sizes.
std::optional<EinsumPlan> plan_with_copies(const EinsumProblem& problem);

/// For a problem without a plan: a `workspace_limit` that gives it one, if there is any.
std::optional<std::int64_t> sufficient_workspace(const EinsumProblem& problem);

/// The fastest at the typical sizes if the workspace were no limit. It is fitted at launch, and not sliced.
EinsumPlan unsliced_plan(const EinsumProblem& problem);

}  // namespace ptxgen::emitters
