// A warp's two products with a tile of the cache: its queries times the keys, and the keys' weights times the values.
#pragma once

#include "emitters/attention/kernels.hpp"
#include "ir/tile/product.hpp"
#include "ir/tile/running_sums.hpp"

namespace ptxgen::emitters {

class AttentionProducts {
 public:
  using Sums = tile::RunningSums<dsl::Value>;

  /// The warp has 16 rows of `queries`, which `row_warp` counts. With mma.sync, `pause` comes before
  /// every few MMAs.
  AttentionProducts(dsl::Kernel& k, const AttentionTiles& tiles, dsl::Type type, const tile::SharedTile& queries,
                    const dsl::U32& row_warp, dsl::Kernel::Body pause)
      : k_(k),
        warpgroups_(tiles.warpgroups),
        type_(type),
        queries_(queries),
        row_warp_(row_warp),
        pause_(std::move(pause)) {}

  /// Zeros for the warp's rows.
  tile::Accumulator places(int width) const { return {k_.lane(), {row_warp_ * tile::kMmaRows}, 0, width}; }

  /// Those of both products with `count` keys.
  int pauses(int count) const { return head_dim() / (2 * tile::kMmaDepth) + count / tile::kMmaDepth; }

  /// With the first `count` keys.
  tile::Accumulator with_keys(const tile::SharedTile& keys, int count) const;

  void add_values(const Sums& totals, const tile::Accumulator& weights, const tile::SharedTile& values) const;

 private:
  int head_dim() const { return queries_.panels.row_bytes / 2; }

  dsl::Kernel& k_;
  bool warpgroups_;
  dsl::Type type_;

  tile::SharedTile queries_;
  dsl::U32 row_warp_;
  dsl::Kernel::Body pause_;
};

}  // namespace ptxgen::emitters
