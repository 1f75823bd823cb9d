// Named extents without a `typical` may be anything, and no one plan is fast at 16 and at 4096. So a product gets a
// plan for each of a few classes of sizes, which a launch tells apart by the points of the heaviest step. The largest
// classes are sliced, also where `typical` is given, to make room for copies that the plan for all sizes does without.
#pragma once

#include "emitters/einsum/planning/plan.hpp"

namespace ptxgen::emitters {

struct SizeClass {
  EinsumProblem problem;  ///< With the class's own typical sizes.
  EinsumPlan plan;
  model::Expr guard;  ///< Holds for its sizes, and for those of the classes before it.
};

/// From the smallest up; none if the problem's own plan, `for_all`, will do. If that plan `is_tuned`, the classes
/// end well below the typical sizes, for which it was tuned.
std::vector<SizeClass> size_classes(const EinsumProblem& problem, const EinsumPlan& for_all, bool is_tuned);

}  // namespace ptxgen::emitters
