// A consumer warp's part of a tile: it multiplies the stages of a ring, with any atom, and stages the sums.
#pragma once

#include "emitters/einsum/tiles/box_copies.hpp"
#include "ir/tile/running_sums.hpp"

namespace ptxgen::emitters {

class TileProduct {
 public:
  /// A lane has a sum for each of its rows and columns.
  using Sums = std::vector<dsl::Value>;

  TileProduct(dsl::Kernel& k, const ContractionSchedule& schedule, const ContractionGeometry& geometry,
              const BoxCopies& a, const BoxCopies& b, const tile::Ring& ring, const dsl::U32& warp);

  Sums multiply(const dsl::Range& steps) const;

  void stage(const Sums& sums, const tile::StagedMatrix& to) const;

 private:
  using RunningSums = tile::RunningSums<dsl::Value>;
  using Matrix = tile::StagedMatrix;

  /// Sums are in the order of accumulators, so that an MMA's are neighbours.
  std::size_t index_of(std::size_t row, std::size_t column) const;
  dsl::U32 first_row(std::size_t fragment) const { return first_row_ + static_cast<int>(fragment) * fragment_pitch_; }

  RunningSums zeros() const;
  Sums multiply_run(const dsl::Range& steps) const;
  void by_warpgroups(const dsl::Range& steps, const RunningSums& sums) const;
  void by_warps(const Matrix& a, const Matrix& b, Sums& sums) const;
  void by_doubles(const Matrix& a, const Matrix& b, const dsl::U32& depth, Sums& sums) const;
  void by_lanes(const Matrix& a, const Matrix& b, const dsl::U32& depth, Sums& sums) const;

  dsl::Kernel& k_;
  const ContractionSchedule& schedule_;
  const ContractionGeometry& geometry_;
  const BoxCopies &a_, &b_;
  const tile::Ring& ring_;
  const dsl::U32 warp_;
  const tile::MmaLane lane_;
  dsl::U32 first_row_, first_column_;
  int fragment_pitch_ = tile::kMmaRows;
  std::vector<dsl::U32> rows_, columns_;
};

}  // namespace ptxgen::emitters
