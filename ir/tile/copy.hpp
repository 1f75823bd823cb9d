// Copies of the rows of a matrix into a ring's stage, by one warp.
#pragma once

#include <functional>

#include "ir/tile/layout.hpp"
#include "ir/tile/ring.hpp"

namespace ptxgen::tile {

/// Rows in shared memory. Those of one strip touch, so that a single copy can fill it; the padding that keeps rows in
/// different banks lies between strips.
struct StagedRows {
  int strips = 0;
  int strip_rows = 0;
  int row_bytes = 0;
  int strip_pitch = 0;

  int rows() const { return strips * strip_rows; }
  int bytes() const { return strips * strip_pitch; }

  /// From a row to its first byte.
  Layout layout() const { return {{strip_rows, row_bytes}, {strips, strip_pitch}}; }

  /// The first of `parts` equal parts.
  StagedRows part(int parts) const { return {strips / parts, strip_rows, row_bytes, strip_pitch}; }
};

/// Bytes that do not begin on a piece are copied as the aligned pieces that hold them, so they land this far in.
inline dsl::U32 skew_of(const dsl::Ptr& first) { return narrow(first.address()) % kPieceBytes; }
inline dsl::Ptr piece_of(const dsl::Ptr& first) { return {first.space(), first.address() & -kPieceBytes}; }

/// The room that `bytes` then need, if they begin at some multiple of `step`.
int skewed_bytes(int bytes, std::int64_t step);

/// A window on a matrix in global memory, which itself begins on a piece.
struct RowWindow {
  dsl::Ptr first;
  std::int64_t pitch = 0;
  dsl::U32 rows;       ///< How many exist, up to the number staged.
  dsl::U32 row_bytes;  ///< How many of each exist, up to the number staged.
};

/// In bulk if the ring takes that, else in pieces. Each row lands at its skew, and what lies outside its pieces is left
/// as it was. Bulk copies read whole pieces, so they need a matrix that ends on one.
void copy_rows(const Stage& stage, const dsl::Ptr& to, const StagedRows& staged, const RowWindow& window);

/// Where a piece comes from: the arguments of `Stage::copy_piece`.
struct Piece {
  dsl::Ptr from;
  dsl::U32 valid_bytes = kPieceBytes;
  dsl::Pred exists = true;
};

/// Fills the rows with the pieces that `source` names by their row and their offset in it.
void gather_pieces(const Stage& stage, const dsl::Ptr& to, const StagedRows& staged,
                   const std::function<Piece(const dsl::U32& row, const dsl::U32& offset)>& source);

}  // namespace ptxgen::tile
