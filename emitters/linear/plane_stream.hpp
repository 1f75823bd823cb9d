#pragma once

#include "emitters/linear/operands.hpp"
#include "ir/tile/copy.hpp"

namespace ptxgen::emitters {

/// The scales of a planar format in a ring's stage, for a *band* of rows by a *chunk* of columns of the weights.
///
/// Rows of scales are short and need not be aligned, which suits pieces and not bulk copies. Each is copied as the
/// aligned pieces that hold it. Scales past k or n are zeros or those of the next row, so they are finite and may be
/// read.
class PlaneStream {
 public:
  /// The rows that a stage needs, with no padding between them.
  static tile::StagedRows staged(const LinearProblem& problem, int band_rows, int chunk_columns);

  PlaneStream(const LinearProblem& problem, const LinearOperands& operands, const WeightChoice& weights,
              const tile::StagedRows& staged, int band_rows, int chunk_columns)
      : plane_(*problem.weight.plane(model::PlaneRole::Scales)),
        matrices_(problem.matrices()),
        lines_(operands.lines(plane_, weights.branch)),
        matrix_(weights.matrix),
        staged_(staged),
        band_rows_(band_rows),
        chunk_columns_(chunk_columns) {}

  /// By one warp.
  void copy(const tile::Stage& stage, const dsl::Ptr& to, const dsl::U32& band, const dsl::U32& chunk) const;

  /// `WeightRow::scales` for a row of the band.
  PlaneRow row(const dsl::Ptr& staged, const dsl::U32& band, const dsl::U32& chunk, const dsl::U32& row,
               const dsl::U32& first_column) const;

 private:
  /// The row of the plane that has the band's first row.
  dsl::U32 first_scale_row(const dsl::U32& band) const;

  /// Where a chunk's scales begin: in their row, and in the plane.
  dsl::U32 bytes_before(const dsl::U32& chunk) const;
  dsl::U64 offset_in_plane(const dsl::U32& scale_row, const dsl::U32& chunk) const;

  model::Plane plane_;
  std::int64_t matrices_;
  LinearOperands::PlaneLines lines_;
  dsl::U32 matrix_;
  tile::StagedRows staged_;
  int band_rows_, chunk_columns_;
};

}  // namespace ptxgen::emitters
