// The arithmetic of the wide skeleton with mma.sync: a warp multiplies its share of one task's tile.
#pragma once

#include "emitters/linear/wide/pipelined/x_feed.hpp"
#include "emitters/linear/wide/row_decoder.hpp"
#include "ir/tile/product.hpp"
#include "ptxgen/tile/pipeline.hpp"

namespace ptxgen::emitters {

/// A span's sums may be 2^24 times their codes' scale, which may be near the largest f32 though the result is small. So
/// the weights' scales are multiplied by 2 to this power, and the totals divided by it.
inline constexpr int kSpanHeadroom = -24;

/// What the products work with. The pipeline's first feed is x, and its second the weights.
struct WarpProduct {
  using Totals = std::vector<tile::RunningSums<dsl::Value>>;  ///< By row tile.

  TileSums multiply() const;

  /// Zeros in the warp's places.
  TileSums places() const;
  TileSums sums_in(const Totals& totals) const;
  static void keep(const TileSums& sums, const Totals& totals);

  dsl::Kernel& k;
  const WidePlan& plan;
  const LinearOperands& operands;
  const WeightTiles& weights;
  const XFeed& x;
  tile::Pipeline& pipeline;
  const WideTask& task;
  dsl::U32 warp;
};

/// For an x of bytes. It adds some steps to `totals`, and gives what those then stand for.
TileSums multiply_bytes(const WarpProduct& product, const dsl::Range& steps, const WarpProduct::Totals& totals);

}  // namespace ptxgen::emitters
