#pragma once

#include "emitters/linear/plane_stream.hpp"
#include "emitters/linear/skinny/schedule.hpp"

namespace ptxgen::emitters {

/// Both ends of the skinny skeleton's ring: what a producer copies into a stage, and where a consumer finds it.
/// Codes past k are not there.
class WeightStream {
 public:
  WeightStream(const LinearProblem& problem, const SkinnyGeometry& geometry, const LinearOperands& operands)
      : problem_(problem), geometry_(geometry), operands_(operands) {}

  /// What a stage holds.
  struct Tile {
    WeightChoice weights;
    dsl::U32 band, chunk;
  };

  /// Copies producer `producer`'s share of the stage.
  void copy(const tile::Stage& stage, const dsl::U32& producer, const Tile& at) const;
  /// The block starts to bring a tile's codes into L2, a line for each thread.
  void prefetch_tile(const Tile& at, const dsl::U32& thread) const;

  /// Row `row` of the stage's band, from its step `step` on. Rows past n repeat the last.
  WeightRow staged_row(const dsl::Ptr& stage, const Tile& at, const dsl::U32& row, const dsl::U32& step) const;

 private:
  /// Where the tile's part of a row of its band begins in global memory.
  dsl::Ptr source(const Tile& at, const dsl::U32& row) const;

  /// How many of `rows` rows from `first` on are below n.
  dsl::U32 rows_below_n(const dsl::U32& first, int rows) const;

  void copy_code_rows(const tile::Stage& stage, const dsl::U32& producer, const Tile& at) const;

  PlaneStream stream(const StreamedPlane& plane, const dsl::Ptr& stage, const Tile& at) const {
    return {operands_, plane, plane.region.in(stage), at.weights, at.band, at.chunk};
  }

  const LinearProblem& problem_;
  const SkinnyGeometry& geometry_;
  const LinearOperands& operands_;
};

}  // namespace ptxgen::emitters
