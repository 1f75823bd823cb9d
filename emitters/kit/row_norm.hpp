// The RMS norm of one row, by some warps together.
#pragma once

#include "emitters/kit/entry.hpp"
#include "ir/tile/reduce.hpp"

namespace ptxgen::emitters {

/// to = from / sqrt(mean(from^2) + epsilon) * weights, for any finite row.
struct RowNorm {
  static constexpr int kScratchBytes = 8 * dsl::kWarpSize;

  /// For a block that has nothing else to do.
  static int threads_for(std::int64_t columns);

  model::Element input;  ///< Of `from` and of the weights.
  model::Element output;
  float epsilon;
  dsl::U32 columns;
  dsl::Ptr weights;

  tile::Warps warps;  ///< They all call `write`.
  dsl::Ptr scratch;

  /// Before the wait for the previous kernel. A model uses them once for each token, so L2 has long lost them.
  void prefetch_weights(dsl::Kernel& k) const;

  /// When it returns, each of those threads sees the whole result.
  void write(dsl::Kernel& k, const dsl::Ptr& from, const dsl::Ptr& to) const;
};

}  // namespace ptxgen::emitters
