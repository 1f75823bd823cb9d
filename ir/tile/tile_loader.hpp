// Tiles of a matrix in a ring's stage, with zeros wherever they overhang it.
#pragma once

#include "ir/tile/ring.hpp"
#include "ir/tile/shared_tile.hpp"

namespace ptxgen::tile {

/// One whose rows have 128 bytes is a swizzled panel. Others are dense.
struct TileShape {
  int rows = 0;
  int row_bytes = 0;  ///< A multiple of a piece.

  bool swizzled() const { return row_bytes == kSwizzleBytes; }
  int bytes() const { return rows * row_bytes; }

  /// Where byte `offset` of row `row` lies.
  dsl::U32 offset_of(const dsl::U32& row, const dsl::U32& offset) const;
};

/// A matrix of bytes in global memory.
struct Matrix {
  dsl::Ptr first;
  dsl::Value pitch;
  dsl::U32 rows;
  dsl::U32 row_bytes;
  bool whole_pieces = false;  ///< The rest of the aligned piece in which a row ends may be read, and need not be zeros.
};

/// The ring's producer warps fill the tile a piece at a time. `thread` counts over all of them.
void copy_tile(const Stage& stage, const dsl::Ptr& to, const TileShape& tile, const Matrix& matrix,
               const dsl::U32& first_row, const dsl::U32& first_byte, const dsl::U32& thread);

/// The same with asynchronous copies for rows that do not begin on a piece. Each lands at its skew.
void copy_skewed_tile(const Stage& stage, const dsl::Ptr& to, const TileShape& tile, const Matrix& matrix,
                      const dsl::U32& first_row, const dsl::U32& first_byte, const dsl::U32& thread);

/// A thread's copy of one piece of a tile whose corner is at `first_row` and `first_byte`.
LaneCopy piece_of_tile(const TilePiece& piece, const dsl::Ptr& to, const TileShape& tile, const Matrix& matrix,
                       const dsl::U32& first_row, const dsl::U32& first_byte);

/// The same for rows that do not begin on a piece. Each lands at its skew.
LaneCopy piece_of_skewed_tile(const TilePiece& piece, const dsl::Ptr& to, const TileShape& tile, const Matrix& matrix,
                              const dsl::U32& first_row, const dsl::U32& first_byte);

/// How many bytes of the piece at `column` lie within a row of `row_bytes`.
dsl::U32 bytes_within(const dsl::U32& row_bytes, const dsl::U32& column);

/// A warp starts fetching a tensor map, ahead of its first copy.
inline void prefetch_map(dsl::Kernel& k, const dsl::U64& map) {
  k.in_one_lane([&] { k.emit({ptx::Op::PrefetchTensorMap}, {map}); });
}

}  // namespace ptxgen::tile
