// The arithmetic of the wide skeleton: a consumer warp multiplies its rows of a tile of weights by a tile of x.
#pragma once

#include "emitters/matmul/wide_streams.hpp"
#include "ir/tile/warpgroup.hpp"

namespace ptxgen::emitters {

/// By row tile, the accumulators of mma.hpp one after another.
using TileSums = std::vector<std::vector<dsl::F32>>;

/// The first of a consumer warp's 16 rows in one of its row tiles, counted within the block's tile.
dsl::U32 first_row_of(const WideSchedule& schedule, const dsl::U32& warp, int row_tile);

class WideProduct {
 public:
  struct Rings {
    const tile::Ring& weights;
    const tile::Ring& x;
  };

  WideProduct(dsl::Kernel& k, const WidePlan& plan, const WeightTiles& weights, const XTiles& x, const Rings& rings,
              const dsl::U32& warp);

  /// Drains the task's steps from both rings.
  TileSums multiply(const WideTask& task) const;

 private:
  using Sums = std::vector<std::vector<dsl::Var>>;

  /// A lane's rows quad and quad + 8, by row tile.
  using Rows = std::vector<std::array<WeightRow, 2>>;
  using Decoding = std::vector<std::array<Decoder::GroupPairs, 2>>;

  Decoding decoding(const Rows& rows) const;
  std::array<dsl::F32, 2> row_scales(const std::array<WeightRow, 2>& rows, int span) const;

  /// `totals` plus the sums of a span, times their scales.
  std::vector<dsl::F32> add_span(std::vector<dsl::F32> totals, const std::vector<dsl::F32>& sums,
                                 const std::array<dsl::F32, 2>& row_scales, const dsl::Ptr& x_stage, int span) const;

  // One step, in each of the three ways.
  void by_warpgroups(const Sums& sums, const Rows& rows) const;
  void by_warps(const Sums& sums, const Rows& rows) const;
  void as_bytes(const Sums& sums, const std::vector<dsl::Var>& span_sums, const Rows& rows,
                const dsl::Ptr& stage) const;

  dsl::Kernel& k_;
  const WidePlan& plan_;
  const WideGeometry& geometry_;
  const WeightTiles& weights_;
  const XTiles& x_;
  Rings rings_;
  tile::RingReader x_reader_;
  std::unique_ptr<Decoder> decoder_;
  std::unique_ptr<Decoder> operand_decoder_;  ///< Leaves out the scales that are applied to sums.
  tile::WarpgroupMma mma_;
  dsl::U32 warp_;
  tile::MmaLane lane_;
};

}  // namespace ptxgen::emitters
