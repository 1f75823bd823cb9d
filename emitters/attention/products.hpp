// A warp's two products with a tile of the cache: its queries times the keys, and the keys' weights times the values.
#pragma once

#include "emitters/attention/kernels.hpp"
#include "ir/tile/product.hpp"
#include "ir/tile/running_sums.hpp"

namespace ptxgen::emitters {

class AttentionProducts {
 public:
  using Sums = tile::RunningSums<dsl::Value>;

  /// The warp has 16 rows of `queries`, which `row_warp` counts. The cache's tiles come through `ring`.
  AttentionProducts(dsl::Kernel& k, const AttentionTiles& tiles, dsl::Type type, const tile::Ring& ring,
                    const tile::SharedTile& queries, const dsl::U32& row_warp)
      : k_(k), warpgroups_(tiles.warpgroups), type_(type), ring_(ring), queries_(queries), row_warp_(row_warp) {}

  /// Zeros for the warp's rows.
  tile::Accumulator places(int width) const { return {k_.lane(), {row_warp_ * tile::kMmaRows}, 0, width}; }

  /// With the first `count` keys.
  tile::Accumulator with_keys(const tile::SharedTile& keys, int count) const;

  void add_values(const Sums& totals, const tile::Accumulator& weights, const tile::SharedTile& values) const;

 private:
  int head_dim() const { return queries_.panels.row_bytes / 2; }

  dsl::Kernel& k_;
  bool warpgroups_;
  dsl::Type type_;
  const tile::Ring& ring_;
  tile::SharedTile queries_;
  dsl::U32 row_warp_;
};

}  // namespace ptxgen::emitters
