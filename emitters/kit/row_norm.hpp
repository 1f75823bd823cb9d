// The RMS norm of one row, by some warps together.
#pragma once

#include "emitters/kit/entry.hpp"

namespace ptxgen::emitters {

/// to = from / sqrt(mean(from^2) + epsilon) * weights, for any finite row.
struct RowNorm {
  static constexpr int kScratchBytes = 8 * dsl::kWarpSize;
  static constexpr int kRunColumns = 8;

  model::Element input;  ///< Of `from` and of the weights.
  model::Element output;
  float epsilon;
  dsl::U32 columns;
  dsl::Ptr weights;

  int threads;  ///< The block's first, which all call `write`.
  int barrier;  ///< One that is free for them.
  dsl::Ptr scratch;

  /// When it returns, each of those threads sees the whole result.
  void write(dsl::Kernel& k, const dsl::Ptr& from, const dsl::Ptr& to) const;
};

}  // namespace ptxgen::emitters
