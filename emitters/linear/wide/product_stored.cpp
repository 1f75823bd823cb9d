// The wide skeleton's products of operands as they are stored: 16-bit floats, or E4M3 by E4M3.
//
// For E4M3 the MMA's sums are too short for a whole row, so those of each span are added to f32 totals, with their
// scales. Meanwhile another warpgroup has the tensor cores.
#include "emitters/linear/wide/product.hpp"
#include "emitters/linear/wide/row_scales.hpp"
#include "ptxgen/dsl/convert.hpp"

namespace ptxgen::emitters {

using namespace dsl;

tile::SharedTile WideProduct::own_rows(const tile::SharedTile& tile) const {
  return tile.below(warp_ / tile::kWarpgroupWarps, schedule_.row_tiles * tile::kWarpgroupRows);
}

void WideProduct::as_stored_floats(const WideTask& task, const Totals& totals) const {
  std::vector<tile::WarpgroupProduct::Sums> fragments;
  for (const RunningSums& row_tile : totals) fragments.push_back(row_tile.variables()[0]);
  tile::WarpgroupProduct product{k_, {&rings_.weights, &rings_.x}};
  product.loop(task.steps, [&](const U32&) {
    const std::vector<Ptr> stages = product.take();
    const tile::SharedTile weights = own_rows(weights_.staged(stages[0]));
    product.overlap([&] {
      product.add(fragments, geometry_.type, weights, row_tile_pitch(), x_.staged(stages[1]),
                  {0, geometry_.step_columns});
    });
  });
}

// A *unit* is one span of one row tile. With two sets of sums, the next unit starts before this one's are added.
void WideProduct::as_bytes(const WideTask& task, const Totals& totals) const {
  const int row_tiles = geometry_.sum_tiles, units = geometry_.step_columns / geometry_.span_columns * row_tiles;
  const int ahead = geometry_.alternates_sums ? 1 : 0;
  Totals sums;
  while (std::ssize(sums) <= ahead) sums.emplace_back(k_, width_ / 2);
  tile::WarpgroupProduct product{k_, {}};
  k_.loop("steps", task.steps, [&](const U32& step) {
    const tile::Ring::Held weights = rings_.weights.take();
    const TileRows rows = weights_.rows(weights.memory, task, step, places_);
    const tile::Ring::Held x = rings_.x.take();
    product.fence(rings_.x);
    const auto start = [&](int unit) {
      const int first = unit / row_tiles * geometry_.span_columns;
      const tile::SharedTile a = own_rows(weights_.staged(weights.memory)).below(unit % row_tiles, row_tile_pitch());
      product.start([&] {
        product.add(sums[unit % sums.size()].variables(), Type::E4M3, a, 0, x_.staged(x.memory),
                    {first, first + geometry_.span_columns});
      });
    };
    if (ahead != 0) start(0);
    for (int unit = 0; unit < units; ++unit) {
      const int row_tile = unit % row_tiles, span = unit / row_tiles;
      if (unit + ahead < units) start(unit + ahead);
      const ScalePair of_rows = row_scales(rows[row_tile], span);
      product.wait(unit + 1 < units ? ahead : 0);
      add_scaled(totals[row_tile], sums[unit % sums.size()], of_rows, x_.scales(x.memory, span, lane_.member));
    }
    rings_.x.free_after_mmas(x);
    rings_.weights.free_after_mmas(weights);
  });
}

// A step's last sums are added in the next, so that the wait for its stages overlaps their MMAs.
void WideProduct::as_swapped_bytes(const WideTask& task, const Totals& totals) const {
  std::vector<U32> rows;
  for (const tile::Accumulator& row_tile : places_) {
    for (const U32& row : row_tile.rows()) rows.push_back(x_.row(task, row));
  }
  const RowScales x_scales{k_, operands_, geometry_, rows, task.steps.begin};
  tile::WarpgroupProduct product{k_, {&rings_.weights, &rings_.x}};
  const RunningSums sums(k_, width_ / 2), scales(k_, 2);
  const auto add_to = [&](const RunningSums& row_tile) {
    add_scaled(row_tile, sums, {scales.get()[0], scales.get()[1]});
  };
  product.loop(task.steps, [&](const U32& step) {
    std::vector<Ptr> stages;
    x_scales.begin(step, [&] { stages = product.take(); });
    const tile::SharedTile x = own_rows(x_.staged(stages[1])), weights = weights_.staged(stages[0]);
    const F32 w_scale = weight_scale(weights_.row(stages[0], task, step, 0, 0, 0), 0);
    for (int row_tile = 0; row_tile < schedule_.row_tiles; ++row_tile) {
      const std::vector<Value> of_rows{finite_product(x_scales.of(step, 2 * row_tile), w_scale),
                                       finite_product(x_scales.of(step, 2 * row_tile + 1), w_scale)};
      product.wait(0);
      add_to(row_tile == 0 ? totals.back() : totals[row_tile - 1]);
      product.start([&] {
        product.add(sums.variables(), Type::E4M3, x.below(row_tile, tile::kWarpgroupRows), 0, weights,
                    {0, geometry_.step_columns});
      });
      scales.set(of_rows);
    }
  });
  add_to(totals.back());
}

}  // namespace ptxgen::emitters
