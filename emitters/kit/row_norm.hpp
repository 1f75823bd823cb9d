// The RMS norm of one row, by some warps together.
#pragma once

#include "emitters/kit/entry.hpp"
#include "ptxgen/tile/reduce.hpp"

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

  /// The threads take runs of 8 columns in turn, and do not wait for each other's stores.
  void write(dsl::Kernel& k, const dsl::Ptr& from, const dsl::Ptr& to) const;
};

}  // namespace ptxgen::emitters
