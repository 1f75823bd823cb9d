#include "emitters/attention/products.hpp"

#include "ptxgen/dsl/convert.hpp"

namespace ptxgen::emitters {

using namespace dsl;
using tile::Accumulator;
using tile::FragmentA;
using tile::kMmaDepth;

// A warpgroup waits for its MMAs at once. Meanwhile the other one works on its softmax.
Accumulator AttentionProducts::with_keys(const tile::SharedTile& keys, int count) const {
  Accumulator sums = places(count);
  if (warpgroups_) {
    const Sums in_place(k_, sums.values().size());
    const tile::SharedTile queries = queries_.below(row_warp_ / tile::kWarpgroupWarps, tile::kWarpgroupRows);
    tile::WarpgroupProduct product{k_, {}};
    k_.emit({ptx::Op::FenceProxyAsync});  // lanes copied the tile
    product.start([&] { product.add(in_place.variables(), type_, queries, 0, keys, {0, head_dim(), true}); });
    product.wait(0);
    return sums.with(in_place.get());
  }
  for (int depth = 0; depth < head_dim(); depth += kMmaDepth) {
    if (depth % (2 * kMmaDepth) == 0) pause_();
    const Words a = tile::load_matrices(queries_.square(sums.first_rows()[0], depth, k_.lane()));
    add_warp_product(
        sums, type_, [&](std::size_t /*fragment*/) { return std::vector<FragmentA>{{a[0], a[1], a[2], a[3]}}; }, keys,
        depth);
  }
  return sums;
}

// The weights left one MMA in the very layout in which they enter the next.
void AttentionProducts::add_values(const Sums& totals, const Accumulator& weights,
                                   const tile::SharedTile& values) const {
  std::vector<FragmentA> a(weights.columns().size() / 4);
  for (std::size_t i = 0; i < a.size(); ++i) {
    const auto pair = [&](int row, int first) {
      return floats_to_pair(weights(row, 4 * i + first), weights(row, 4 * i + first + 1), type_);
    };
    a[i] = {pair(0, 0), pair(1, 0), pair(0, 2), pair(1, 2)};
  }
  if (warpgroups_) {
    tile::WarpgroupProduct product{k_, {}};
    product.start([&] {
      for (int i = 0; i < std::ssize(a); ++i) product.add(totals.variables()[0], type_, a[i], values, i * kMmaDepth);
    });
    return product.wait(0);
  }
  Accumulator sums = places(head_dim()).with(totals.get());
  for (int i = 0; i < std::ssize(a); ++i) {
    pause_();
    add_warp_product(sums, type_, [&](std::size_t /*fragment*/) { return std::vector{a[i]}; }, values, i * kMmaDepth);
  }
  totals.set(sums.values());
}

}  // namespace ptxgen::emitters
