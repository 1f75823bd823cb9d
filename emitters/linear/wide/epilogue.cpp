#include "emitters/linear/wide/epilogue.hpp"

#include <algorithm>
#include <map>

#include "emitters/kit/scalars.hpp"
#include "ir/tile/shared_tile.hpp"

namespace ptxgen::emitters {

using namespace dsl;
using tile::Accumulator;
using Sum = Accumulator::Sum;
using tile::kSwizzleBytes;
using tile::kWarpgroupWarps;

constexpr int kFirstWarpgroupBarrier = 1;

WideEpilogue::WideEpilogue(EntryBuilder& k, const WidePlan& plan, const LinearOperands& operands,
                           const WideTasks& tasks)
    : k_(k), plan_(plan), geometry_(plan.geometry), operands_(operands), tasks_(tasks) {
  if (plan.schedule.store_rows != 0 && !geometry_.gathered) {
    map_ = k.tensor_map("y_map", plan.y.place, plan.y.map(geometry_.y_box));
  } else {
    matrix_ = plan.schedule.splits_in_workspace() ? plan.split_sums(k, operands)
                                                  : tile::Matrix{operands.y_row(0), operands.y_pitch()};
  }
}

void WideEpilogue::set_up() {
  if (!plan_.schedule.cluster_sums) return;
  cluster_sum_.emplace(k_, geometry_.cluster_sum, geometry_.cluster_region.in(k_.shared_memory()));
}

void WideEpilogue::store(const WideTask& task, const U32& warp, TileSums sums) const {
  for (int i = 0; i < geometry_.sum_tiles; ++i) {
    const ProductScale scale = operands_.product_scale({task.matrix, i / plan_.schedule.row_tiles});
    sums[i] = sums[i].map([&](const Sum& sum) { return scale(sum.value); });
  }
  if (cluster_sum_) return add_and_store(task, warp, sums);
  sums = results(task, sums);
  plan_.schedule.store_rows != 0 ? store_in_boxes(task, warp, sums) : store_from_lanes(task, sums);
}

Accumulator WideEpilogue::add_parts(const Accumulator& sums) const {
  if (geometry_.x_parts == 1) return sums;
  std::vector<U32> columns(sums.columns().size() / 2);
  for (std::size_t i = 0; i < columns.size(); ++i) columns[i] = tile::MmaLane{k_.lane()}.member + i * tile::kQuadSize;
  return Accumulator{sums.rows(), columns}.map([&](const Sum& own) {
    return sums(own.own_row, 2 * own.own_column) + sums(own.own_row, 2 * own.own_column + 1);
  });
}

TileSums WideEpilogue::results(const WideTask& task, const TileSums& sums) const {
  TileSums whole, finished;
  for (const Accumulator& row_tile : sums) whole.push_back(add_parts(row_tile));
  if (plan_.schedule.splits_in_workspace()) return whole;
  for (int row_tile = 0; row_tile < plan_.schedule.row_tiles; ++row_tile) {
    finished.push_back(whole[row_tile].map([&](const Sum& sum) {
      std::vector<F32> products(geometry_.branches);
      for (int branch = 0; branch < geometry_.branches; ++branch)
        products[branch] = whole[row_tile + branch](sum.own_row, sum.own_column);
      const Place place = in_y(sum.row, sum.column);
      return operands_.result(products, {task.matrix, task.has_matrix, [&] { return tasks_.y_row(task, place.row); },
                                         min(task.w_tile * geometry_.w_tile.rows + place.column, operands_.n - 1)});
    }));
  }
  return finished;
}

void WideEpilogue::add_and_store(const WideTask& task, const U32& warp, const TileSums& sums) const {
  std::vector<F32> all;
  for (const Accumulator& row_tile : sums) all.insert(all.end(), row_tile.values().begin(), row_tile.values().end());
  cluster_sum_->add(task.team, warp, all, [&](const std::vector<F32>& totals) {
    TileSums tiles;
    const auto count = std::ssize(sums[0].values());
    for (auto next = totals.begin(); next != totals.end(); next += count)
      tiles.push_back(sums[tiles.size()].with({next, next + count}));
    store_from_lanes(task, results(task, tiles));
  });
}

void WideEpilogue::store_from_lanes(const WideTask& task, const TileSums& sums) const {
  // A stack's rows are all looked up before the first store, after which a load would be made again.
  std::map<std::pair<std::size_t, std::size_t>, U32> rows;
  for (std::size_t row_tile = 0; row_tile < sums.size() && plan_.problem.stack; ++row_tile) {
    sums[row_tile].for_each([&](const Sum& sum) {
      rows[{2 * row_tile + sum.own_row, sum.own_column}] = tasks_.y_row(task, in_y(sum.row, sum.column).row);
    });
  }
  for (std::size_t row_tile = 0; row_tile < sums.size(); ++row_tile) {
    sums[row_tile].for_each([&](const Sum& sum) {
      const Place place = in_y(sum.row, sum.column);
      const U32 row = plan_.problem.stack ? rows.at({2 * row_tile + sum.own_row, sum.own_column})
                                          : U32{split_row(task) + task.x_tile * geometry_.y_rows + place.row};
      const U32 column = task.w_tile * geometry_.w_tile.rows + place.column;
      store_float(geometry_.stored, matrix_.first.at(row, matrix_.pitch), column, sum.value,
                  tasks_.has_row(task, place.row) & (column < operands_.n));
    });
  }
}

tile::TileStore WideEpilogue::tile_store(const U32& warp) const {
  return {k_, kFirstWarpgroupBarrier + warp / kWarpgroupWarps, tile::kWarpgroupThreads, warp % kWarpgroupWarps,
          map_.has_value()};
}

void WideEpilogue::store_in_boxes(const WideTask& task, const U32& warp, const TileSums& sums) const {
  const tile::TileShape& box = geometry_.y_box;
  const U32 warpgroup = warp / kWarpgroupWarps;
  const Ptr boxes =
      geometry_.y_region.in(k_.shared_memory(tile::kSwizzlePeriod)).at(warpgroup, geometry_.y_boxes * box.bytes());
  const int warpgroup_rows = plan_.schedule.row_tiles * tile::kWarpgroupRows;
  const Place origin = in_y(warpgroup * warpgroup_rows, 0), extent = in_y(warpgroup_rows, plan_.schedule.width);
  const U32 first_byte = (task.w_tile * geometry_.w_tile.rows + origin.column) * info(geometry_.stored).block_bytes;
  for (int first = 0; (first < extent.row).is(1); first += box.rows) {
    const auto send = [&] {
      if (!map_) return scatter_boxes(task, boxes, warp, first, first_byte);
      const U32 row = split_row(task) + task.x_tile * geometry_.y_rows + origin.row + first;
      for (int i = 0; i < geometry_.y_boxes; ++i) {
        const std::vector<U32> corner = plan_.y.corner(first_byte + i * kSwizzleBytes, task.matrix, row);
        tile::store_tensor(k_, *map_, corner, boxes + i * box.bytes());
      }
    };
    tile_store(warp).store([&] { fill_boxes(boxes, warp, sums, first); }, send);
  }
}

void WideEpilogue::fill_boxes(const Ptr& boxes, const U32& warp, const TileSums& sums, int first_row) const {
  const bool swapped = plan_.schedule.swapped;
  const int rows = geometry_.y_box.rows;
  const tile::SharedTile to{
      boxes, {rows, geometry_.y_boxes * kSwizzleBytes, kSwizzleBytes}, info(geometry_.stored).block_bytes, !swapped};
  // The rows of y that go now are whole row tiles if the schedule is swapped, and otherwise some columns of each.
  for (int row_tile = 0; row_tile < std::ssize(sums); ++row_tile) {
    const int first = row_tile * tile::kWarpgroupRows - (swapped ? first_row : 0);
    if (swapped && (first < 0 || first >= rows)) continue;
    const Accumulator part{
        k_.lane(), {warp % kWarpgroupWarps * tile::kMmaRows + first}, 0, swapped ? plan_.schedule.width : rows};
    const std::size_t skipped = swapped ? 0 : first_row / tile::kQuadSize;
    store_sums(k_, part.map([&](const Sum& sum) { return sums[row_tile](sum.own_row, skipped + sum.own_column); }), to,
               geometry_.stored);
  }
}

void WideEpilogue::scatter_boxes(const WideTask& task, const Ptr& boxes, const U32& warp, int first_row,
                                 const U32& first_byte) const {
  constexpr int kPiece = tile::Stage::kPieceBytes;
  const tile::Panels panels{geometry_.y_box.rows, geometry_.y_boxes * kSwizzleBytes, kSwizzleBytes};
  const int row_lanes = panels.row_bytes / kPiece;
  const U32 thread = warp % kWarpgroupWarps * kWarpSize + k_.lane(), offset = thread % row_lanes * kPiece;
  const Pred below_n = first_byte + offset < operands_.n * info(geometry_.stored).block_bytes;
  k_.loop("rows", {thread / row_lanes, panels.rows, tile::kWarpgroupThreads / row_lanes}, [&](const U32& row) {
    const Ptr to = operands_.y_row(tasks_.y_row(task, first_row + row)) + (first_byte + offset);
    store_words(to, load_words(boxes + panels.offset_of(row, offset), kPiece),
                below_n & tasks_.has_row(task, first_row + row));
  });
}

void WideEpilogue::finish(const U32& warp) const { tile_store(warp).finish(); }

}  // namespace ptxgen::emitters
