// The arithmetic of the wide skeleton with wgmma: a consumer warp multiplies its rows of one tile by the other tile.
#pragma once

#include <array>

#include "emitters/formats/whole_weights.hpp"
#include "emitters/linear/wide/weight_tiles.hpp"
#include "emitters/linear/wide/x_tiles.hpp"
#include "ir/tile/product.hpp"
#include "ir/tile/running_sums.hpp"
#include "ir/tile/warpgroup.hpp"

namespace ptxgen::emitters {

class WideProduct {
 public:
  struct Rings {
    const tile::Ring& weights;
    const tile::Ring& x;
  };

  /// For the first `width` columns of the tile's sums.
  WideProduct(dsl::Kernel& k, const WidePlan& plan, const LinearOperands& operands, const WeightTiles& weights,
              const XTiles& x, const Rings& rings, const dsl::U32& warp, int width);

  /// Drains the task's steps from both rings.
  TileSums multiply(WideTask task) const;

 private:
  using RunningSums = tile::RunningSums<dsl::Value>;
  using Totals = std::vector<RunningSums>;  ///< By row tile.
  using ScalePair = std::array<dsl::F32, 2>;

  /// The sums of all row tiles, one after another.
  std::vector<dsl::Value> multiply_run(const WideTask& task) const;

  // In product_decoded.cpp
  std::vector<dsl::Value> of_decoded(const WideTask& task, const Totals& totals) const;
  void by_warpgroups(const WideTask& task, const WholeWeights& whole, const Totals& totals) const;

  // In product_stored.cpp
  void as_stored_floats(const WideTask& task, const Totals& totals) const;
  void as_bytes(const WideTask& task, const Totals& totals) const;
  void as_swapped_bytes(const WideTask& task, const Totals& totals) const;
  /// The operand with the MMA's rows, from the warpgroup's first on.
  tile::SharedTile own_rows(const tile::SharedTile& tile) const;
  /// From one of its row tiles, or branches, to the next.
  int row_tile_pitch() const { return geometry_.branches > 1 ? geometry_.w_tile.rows : tile::kWarpgroupRows; }

  TileSums sums_in(const Totals& totals) const;

  dsl::F32 weight_scale(const WeightRow& row, int column) const;
  ScalePair row_scales(const RowPair& rows, int span) const;

  /// `totals` plus the sums of a span, times the scales of their rows and of their columns, if those have any.
  static tile::Accumulator add_scaled(const tile::Accumulator& totals, const tile::Accumulator& sums,
                                      const ScalePair& of_rows, const std::vector<dsl::F32>& of_columns = {});
  void add_scaled(const RunningSums& totals, const RunningSums& sums, const ScalePair& of_rows,
                  const std::vector<dsl::F32>& of_columns = {}) const;

  dsl::Kernel& k_;
  const WideSchedule& schedule_;
  const WideGeometry& geometry_;
  const LinearOperands& operands_;
  const WeightTiles& weights_;
  const XTiles& x_;
  Rings rings_;
  std::unique_ptr<Decoder> decoder_;
  dsl::U32 warp_;
  int width_;
  tile::MmaLane lane_;
  TileSums places_;
};

}  // namespace ptxgen::emitters
