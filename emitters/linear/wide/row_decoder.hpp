// From a lane's rows of weights in a stage to the MMAs' operands of 16 bits.
#pragma once

#include "emitters/formats/whole_weights.hpp"
#include "emitters/linear/wide/weight_tiles.hpp"
#include "ir/tile/running_sums.hpp"

namespace ptxgen::emitters {

inline constexpr int kSegmentsInBox = 2;

/// Decodes a lane's two rows of one row tile, for one step.
class RowDecoder {
 public:
  /// The codes of a segment in each row.
  using Codes = std::array<dsl::Words, 2>;

  RowDecoder(WholeRow upper, WholeRow lower) : rows_{std::move(upper), std::move(lower)} {}

  Codes fetch(int segment) const { return {rows_[0].fetch(segment), rows_[1].fetch(segment)}; }

  /// One for each half of the segment, and as many again if weights come in two parts.
  std::vector<tile::FragmentA> fragments(int segment, const Codes& codes) const;

 private:
  std::array<WholeRow, 2> rows_;
};

/// One for each row tile.
std::vector<RowDecoder> begin_step(const WholeWeights& whole, const TileRows& row_tiles,
                                   const WholeWeights::Rescale& rescale);

/// Multiplies each of a lane's rows of sums by its factor.
void rescale(const std::vector<tile::RunningSums<dsl::Value>>& totals, const TileSums& places,
             const std::vector<dsl::F32>& factors);

}  // namespace ptxgen::emitters
