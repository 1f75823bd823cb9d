// Reductions in a fixed order, so that results repeat.
#pragma once

#include <vector>

#include "ptxgen/dsl/kernel.hpp"

namespace ptxgen::tile {

using Combine = dsl::Value (*)(const dsl::Value&, const dsl::Value&);

inline dsl::Value sum(const dsl::Value& a, const dsl::Value& b) { return a + b; }
inline dsl::Value largest(const dsl::Value& a, const dsl::Value& b) { return max(a, b); }
inline dsl::Value least(const dsl::Value& a, const dsl::Value& b) { return min(a, b); }

/// Combines a thread's values, one or more, as a balanced tree.
dsl::Value reduce(std::vector<dsl::Value> values, Combine combine);

/// Combines `value` over each run of `lanes` neighbouring lanes, a power of two. All of them get the result.
dsl::Value reduce_lanes(dsl::Value value, int lanes, Combine combine);

/// The first warps of a block, which meet at a barrier of their own.
struct Warps {
  int threads;
  int barrier = 0;
};

/// Combines 32-bit `values` over those warps, all of whose threads get the results. `scratch` has room for the values
/// of each warp, and may be used again after their next barrier.
std::vector<dsl::Value> reduce_warps(dsl::Kernel& k, std::vector<dsl::Value> values, const Warps& warps,
                                     const dsl::Ptr& scratch, Combine combine);

/// Splits a block into groups of `size` threads that lie `stride` apart. Both are powers of two.
struct ThreadGroup {
  int size = 1;
  int stride = 1;

  dsl::U32 rank(const dsl::U32& thread) const { return thread / stride % size; }
};

/// Combines each of `values` over a group; its thread of rank 0 gets the results. All the block's threads must be here.
/// `scratch` has `reduction_bytes`, and may be used again after the next barrier.
std::vector<dsl::Value> reduce_threads(dsl::Kernel& k, std::vector<dsl::Value> values, const ThreadGroup& group,
                                       const dsl::Ptr& scratch, Combine combine);
int reduction_bytes(const dsl::Kernel& k, const ThreadGroup& group, int values, dsl::Type type);

struct PrefixSum {
  dsl::U32 before;  ///< Over the threads with lower numbers.
  dsl::U32 total;
};

/// Over a block, all of whose threads must be here. `scratch` has a word for each warp.
PrefixSum prefix_sum(dsl::Kernel& k, const dsl::U32& value, const dsl::Ptr& scratch);

}  // namespace ptxgen::tile
