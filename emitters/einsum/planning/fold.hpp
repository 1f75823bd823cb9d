#pragma once

#include "emitters/einsum/planning/tree.hpp"

namespace ptxgen::emitters {

/// Merges a step that sums nothing into the step before or after it, wherever that is estimated to be faster. So a
/// factor on a contraction's result is applied as its tiles are stored.
Tree with_factors_folded(const Network& network, Tree tree);

}  // namespace ptxgen::emitters
