// The stages of stages.hpp inside a kernel.
#pragma once

#include <functional>

#include "emitters/linear/stages.hpp"
#include "ptxgen/dsl/value.hpp"

namespace ptxgen::emitters {

/// One element of y, as a stage sees it.
struct OutputPlace {
  dsl::U32 matrix;
  dsl::Pred has_matrix = true;    ///< If not, its id is out of range, and its products are zeros.
  std::function<dsl::U32()> row;  ///< Before `Combine` it counts slots, and after it tokens.
  dsl::U32 column;                ///< Below n.
};

/// The value that a stage's operand has for the element, in one branch.
using StageValue = std::function<dsl::F32(int branch)>;

/// From a value for each branch to what the next stage gets.
std::vector<dsl::F32> run_stage(const OutputStage& stage, const std::vector<dsl::F32>& values, const OutputPlace& place,
                                const StageValue& operand);

}  // namespace ptxgen::emitters
