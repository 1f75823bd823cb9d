// The arithmetic of the wide skeleton: a consumer warp multiplies its rows of one tile by the other tile.
#pragma once

#include <array>

#include "emitters/matmul/wide/weight_tiles.hpp"
#include "emitters/matmul/wide/x_tiles.hpp"
#include "ir/tile/running_sums.hpp"
#include "ir/tile/warpgroup.hpp"

namespace ptxgen::emitters {

/// The accumulators of mma.hpp, one after another.
using Sums = std::vector<dsl::F32>;

/// By row tile, or with a gate by plane.
using TileSums = std::vector<Sums>;

using RunningSums = tile::RunningSums<dsl::F32>;

/// The first of a consumer warp's 16 rows in one of its row tiles, counted within the block's tile.
dsl::U32 first_row_of(const WideSchedule& schedule, const dsl::U32& warp, int row_tile);

class WideProduct {
 public:
  struct Rings {
    const tile::Ring& weights;
    const tile::Ring& x;
  };

  WideProduct(dsl::Kernel& k, const WidePlan& plan, const LinearOperands& operands, const WeightTiles& weights,
              const XTiles& x, const Rings& rings, const dsl::U32& warp);

  /// Drains the task's steps from both rings.
  TileSums multiply(WideTask task) const;

 private:
  using Totals = std::vector<RunningSums>;   ///< By row tile.
  using RowPair = std::array<WeightRow, 2>;  ///< A lane's rows quad and quad + 8.
  using Rows = std::vector<RowPair>;         ///< By row tile.
  using ScalePair = std::array<dsl::F32, 2>;

  /// The sums of all row tiles, one after another.
  Sums multiply_run(const WideTask& task) const;

  // In product_decoded.cpp
  void by_warpgroups(const WideTask& task, const Totals& totals) const;
  void by_warps(const WideTask& task, const Totals& totals) const;

  // In product_stored.cpp
  void as_halves(const WideTask& task, const Totals& totals) const;
  void as_bytes(const WideTask& task, const Totals& totals) const;
  void as_swapped_bytes(const WideTask& task, const Totals& totals) const;
  tile::TileDescriptor group_rows(const dsl::Ptr& tile) const;
  int bytes_before(int sum_tile) const;
  void start_span(const RunningSums& sums, const tile::TileDescriptor& a, const tile::TileDescriptor& b, int row_tile,
                  int span) const;

  /// Warpgroup MMAs see what lanes copied into a ring's stage only after this.
  void fence(const tile::RingShape& ring) const;

  /// Drains a step's stage of weights.
  void with_weights(const WideTask& task, const dsl::U32& step,
                    const std::function<void(const dsl::Ptr& stage, const Rows& rows)>& body) const;

  dsl::F32 weight_scale(const WeightRow& row, int column) const;
  /// The product of two scales, which stays finite, so that zero codes give zeros under any scales.
  static dsl::F32 joint_scale(const dsl::F32& a, const dsl::F32& b);
  ScalePair row_scales(const RowPair& rows, int span) const;

  /// `totals` plus the sums of a span, times the scales of their rows and of their columns, if those have any.
  static Sums add_scaled(Sums totals, const Sums& sums, const ScalePair& of_rows,
                         const std::vector<dsl::F32>& of_columns = {});

  dsl::Kernel& k_;
  const WideSchedule& schedule_;
  const WideGeometry& geometry_;
  const LinearOperands& operands_;
  const WeightTiles& weights_;
  const XTiles& x_;
  Rings rings_;
  std::unique_ptr<Decoder> decoder_;
  tile::WarpgroupMma mma_;
  dsl::U32 warp_;
  tile::MmaLane lane_;
};

}  // namespace ptxgen::emitters
