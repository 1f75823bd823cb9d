// The planes of weights that lanes copy into a ring's stage, for a *band* of rows by a *chunk* of columns: scales,
// zeros, and codes whose major axis is k.
//
// Their lines are short and need not be aligned, which suits pieces and not bulk copies. Each is copied as the aligned
// pieces that hold it. Values past k or n are zeros or those of the next line, so they are finite and may be read.
#pragma once

#include <vector>

#include "emitters/linear/operands.hpp"
#include "ir/tile/copy.hpp"
#include "ptxgen/tile/shared.hpp"

namespace ptxgen::emitters {

/// Whether the codes are among those planes, and so have no rows that could be copied.
inline bool streams_codes(const model::WeightFormat& format) {
  return info(format.kind).planes.front().major == model::Major::K;
}

struct StreamedPlane {
  model::Plane plane;
  int band_rows, chunk_columns;
  tile::StagedRows lines;
  tile::Region region;  ///< Of a stage. It has those lines for each branch that a stage holds.
};

/// Their lines have no padding, except that codes are in strips of `strip_columns`, which lie in different banks. Their
/// regions are left to the caller.
std::vector<StreamedPlane> streamed_planes(const LinearProblem& problem, int band_rows, int chunk_columns,
                                           int strip_columns);

/// Both ends of the ring, for one plane of one tile.
class PlaneStream {
 public:
  /// `memory` is where the plane's lines lie in the stage.
  PlaneStream(const LinearOperands& operands, const StreamedPlane& staged, const dsl::Ptr& memory,
              const WeightChoice& weights, const dsl::U32& band, const dsl::U32& chunk);

  /// By all of the ring's producers.
  void copy(const tile::Stage& stage, const dsl::U32& producer) const;

  /// By `threads` threads of a pipeline.
  tile::LaneCopies copies(const dsl::U32& thread, int threads) const;

  /// For a row of the band, from a column of the chunk on.
  PlaneRow row(const dsl::U32& row, const dsl::U32& first_column) const;

 private:
  void copy_lines(const tile::Stage& stage, const dsl::U32& first_strip, const tile::StagedRows& lines) const;

  tile::Piece piece_at(const dsl::U32& line, const dsl::U32& offset) const;

  /// Where the tile's part of one of its lines begins in the plane.
  dsl::U64 offset_in_plane(const dsl::U32& line) const;

  StreamedPlane staged_;
  dsl::Ptr memory_;
  PlaneLines lines_;
  dsl::U32 band_, chunk_;
};

}  // namespace ptxgen::emitters
