// Reductions in a fixed order, so that results repeat.
#pragma once

#include <vector>

#include "ir/dsl/value.hpp"

namespace ptxgen::tile {

using Combine = dsl::Value (*)(const dsl::Value&, const dsl::Value&);

inline dsl::Value sum(const dsl::Value& a, const dsl::Value& b) { return a + b; }
inline dsl::Value largest(const dsl::Value& a, const dsl::Value& b) { return max(a, b); }

/// Combines a thread's values, one or more, as a balanced tree.
dsl::Value reduce(std::vector<dsl::Value> values, Combine combine);

/// Combines `value` over each run of `lanes` neighbouring lanes, a power of two. All of them get the result.
dsl::Value reduce_lanes(dsl::Value value, int lanes, Combine combine);

}  // namespace ptxgen::tile
