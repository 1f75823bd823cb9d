// Copies from global to shared memory that each thread makes for itself. They are described here, and a pipeline
// makes them.
#pragma once

#include <functional>
#include <vector>

#include "ptxgen/dsl/kernel.hpp"

namespace ptxgen::tile {

/// Bytes in a lane's largest copy.
inline constexpr int kPieceBytes = 16;

struct LaneCopy {
  dsl::Ptr to, from;
  int bytes = kPieceBytes;       ///< A power of two.
  dsl::U32 valid_bytes = bytes;  ///< Only these are read, and the rest become zeros.
  dsl::Pred wanted = true;
  bool is_reread = false;  ///< The multiprocessor soon wants the same bytes again, so L1 should keep them.

  /// Whether cp.async can make it. Any other passes through registers.
  bool can_be_async(const dsl::Kernel& k) const;
  void start(dsl::Kernel& k) const;

  dsl::Words load() const;
  void store(const dsl::Words& loaded) const;
};

/// Each works out its addresses when it is called, so that they take no registers before.
using LaneCopies = std::vector<std::function<LaneCopy()>>;

inline void append(LaneCopies& copies, const LaneCopies& more) {
  copies.insert(copies.end(), more.begin(), more.end());
}

/// One of a thread's pieces of a tile.
struct TilePiece {
  dsl::U32 row, offset;
  dsl::Pred exists;
};

/// Shares out rows of `row_bytes` among `threads`. A thread's pieces lie below one another, so that their addresses
/// differ by constants.
std::vector<TilePiece> deal_pieces(int rows, int row_bytes, const dsl::U32& thread, int threads,
                                   int piece_bytes = kPieceBytes);

}  // namespace ptxgen::tile
