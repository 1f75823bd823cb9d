// Sums leave through shared memory, so that they reach global memory in whole rows. With tensor copies, one tile is on
// its way while the next is multiplied.
#pragma once

#include <vector>

#include "ptxgen/dsl/kernel.hpp"

namespace ptxgen::tile {

/// For a set of warps that fill a tile together.
struct TileStore {
  dsl::Kernel& k;
  dsl::U32 barrier;
  int threads;
  dsl::U32 warp;  ///< Counted among them.
  bool by_tensor_copies;

  /// Runs `fill` once the last tile has left, and then `send`: in one lane, which calls `store_tensor`, or else in all.
  void store(const dsl::Kernel::Body& fill, const dsl::Kernel::Body& send) const;

  /// Waits until the last tile has left, as the warps must before they end.
  void finish() const;
};

/// One lane starts to copy a box out to `corner`, whose innermost coordinate is first.
void store_tensor(dsl::Kernel& k, const dsl::U64& map, const std::vector<dsl::U32>& corner, const dsl::Ptr& box);

}  // namespace ptxgen::tile
