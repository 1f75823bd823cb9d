#include "emitters/linear/wide/epilogue.hpp"

#include <algorithm>
#include <map>

#include "emitters/kit/scalars.hpp"
#include "ir/tile/shared_tile.hpp"

namespace ptxgen::emitters {

using namespace dsl;
using tile::Accumulator;
using Sum = Accumulator::Sum;

using tile::kWarpgroupWarps;

constexpr int kFirstWarpgroupBarrier = 1;

WideEpilogue::WideEpilogue(Kernel& k, const WidePlan& plan, const LinearOperands& operands, const WideTasks& tasks)
    : k_(k), plan_(plan), geometry_(plan.geometry), operands_(operands), tasks_(tasks) {}

void WideEpilogue::set_up(EntryBuilder& k) {
  const WideSchedule& schedule = plan_.schedule;
  const tile::Panels& boxes = geometry_.y_boxes;
  if (schedule.store_rows != 0 && !geometry_.gathered && !geometry_.pipelined)
    map_ = k.tensor_map("y_map", plan_.y.place, plan_.y.map(boxes.rows, boxes.width, boxes.width));
  if (schedule.splits_last_wave()) part_sums_.emplace(k, plan_);
  if (schedule.cluster_sums)
    cluster_sum_.emplace(k_, geometry_.cluster_sum, geometry_.cluster_region.in(k_.shared_memory()));
}

void WideEpilogue::store(const WideTask& task, const U32& warp, TileSums sums) const {
  for (int i = 0; i < geometry_.sum_tiles; ++i) {
    sums[i] = sums[i].map([&](const Sum& sum) {
      const std::size_t branch = geometry_.pairs_branches ? sum.own_row : i / plan_.schedule.row_tiles;
      return operands_.product_scale({task.matrix, branch})(sum.value);
    });
  }
  if (cluster_sum_) return add_and_store(task, warp, sums);
  k_.either(
      task.is_part, [&] { part_sums_.value().store(task.slot, warp % geometry_.consumers, sums); },
      [&] {
        plan_.schedule.store_rows != 0 ? store_in_boxes(task, warp, results(task, sums)) : store_totals(task, sums);
      });
}

Accumulator WideEpilogue::add_parts(const Accumulator& sums) const {
  if (geometry_.x_parts == 1) return sums;
  std::vector<U32> columns(sums.columns().size() / 2);
  for (std::size_t i = 0; i < columns.size(); ++i)
    columns[i] = sums.first_column() / 2 + tile::MmaLane{k_.lane()}.member + i * tile::kQuadSize;
  return Accumulator{sums.rows(), columns}.map([&](const Sum& own) {
    return sums(own.own_row, 2 * own.own_column) + sums(own.own_row, 2 * own.own_column + 1);
  });
}

TileSums WideEpilogue::branches_of(const TileSums& sums, int row_tile) const {
  TileSums all;
  for (int branch = 0; branch < geometry_.branches; ++branch) {
    const Accumulator whole =
        add_parts(sums[geometry_.pairs_branches ? row_tile : row_tile + branch * plan_.schedule.row_tiles]);
    if (!geometry_.pairs_branches) {
      all.push_back(whole);
      continue;
    }
    const Accumulator half{{sums[row_tile].first_rows()[0] / 2 + tile::MmaLane{k_.lane()}.quad}, whole.columns()};
    all.push_back(half.map([&](const Sum& sum) { return whole(branch, sum.own_column); }));
  }
  return all;
}

TileSums WideEpilogue::results(const WideTask& task, const TileSums& sums) const {
  TileSums finished;
  for (int row_tile = 0; row_tile < plan_.schedule.row_tiles; ++row_tile) {
    const TileSums branches = branches_of(sums, row_tile);
    finished.push_back(branches[0].map([&](const Sum& sum) {
      std::vector<F32> products;
      for (const Accumulator& branch : branches) products.emplace_back(branch(sum.own_row, sum.own_column));
      const Place place = in_y(sum.row, sum.column);
      return operands_.result(products, {task.matrix, task.has_matrix, [&] { return tasks_.y_row(task, place.row); },
                                         min(task.w_tile * geometry_.w_tile.rows + place.column, operands_.n - 1)});
    }));
  }
  return finished;
}

void WideEpilogue::add_and_store(const WideTask& task, const U32& warp, const TileSums& sums) const {
  const std::vector<Value> own = values_of(sums);
  cluster_sum_->add(task.team, warp, {own.begin(), own.end()}, [&](const std::vector<F32>& totals) {
    store_totals(task, with_values(sums, {totals.begin(), totals.end()}));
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
                                          : U32{task.x_tile * geometry_.y_rows + place.row};
      const U32 column = task.w_tile * geometry_.w_tile.rows + place.column;
      store_float(plan_.problem.output, operands_.y_row(row), column, sum.value,
                  tasks_.has_row(task, place.row) & (column < operands_.n));
    });
  }
}

tile::TileStore WideEpilogue::tile_store(const U32& warp) const {
  return {k_, kFirstWarpgroupBarrier + warp / kWarpgroupWarps, tile::kWarpgroupThreads, warp % kWarpgroupWarps,
          map_.has_value()};
}

void WideEpilogue::store_in_boxes(const WideTask& task, const U32& warp, const TileSums& sums) const {
  const tile::Panels& panels = geometry_.y_boxes;
  const U32 warpgroup = warp / kWarpgroupWarps;
  const Ptr boxes = geometry_.y_region.in(k_.shared_memory(tile::kSwizzlePeriod)).at(warpgroup, panels.bytes());
  const int warpgroup_rows = plan_.schedule.row_tiles * tile::kWarpgroupRows / (geometry_.pairs_branches ? 2 : 1);
  const Place origin = in_y(warpgroup % plan_.schedule.warpgroups * warpgroup_rows,
                            warpgroup / plan_.schedule.warpgroups * plan_.schedule.warp_width());
  const Place extent = in_y(warpgroup_rows, plan_.schedule.warp_width());
  const U32 first_byte = (task.w_tile * geometry_.w_tile.rows + origin.column) * info(plan_.problem.output).block_bytes;
  Words y_rows;
  for (int first = 0; first < plan_.schedule.warp_width() && !map_; first += kWarpSize)
    y_rows.push_back(tasks_.y_row(task, origin.row + first + k_.lane()));

  for (int first = 0; (first < extent.row).is(1); first += panels.rows) {
    const auto send = [&] {
      if (!map_) return scatter_boxes(task, y_rows, boxes, warp, {origin.row, first_byte}, first);
      const U32 row = task.x_tile * geometry_.y_rows + origin.row + first;
      for (int i = 0; i < panels.count(); ++i) {
        const std::vector<U32> corner = plan_.y.corner(first_byte + i * panels.width, task.matrix, row);
        tile::store_tensor(k_, *map_, corner, boxes + i * panels.pitch());
      }
    };
    tile_store(warp).store([&] { fill_boxes(boxes, warp, sums, first); }, send);
  }
}

void WideEpilogue::fill_boxes(const Ptr& boxes, const U32& warp, const TileSums& sums, int first_row) const {
  const bool swapped = plan_.schedule.swapped;
  const int rows = geometry_.y_boxes.rows;
  const tile::SharedTile to{boxes, geometry_.y_boxes, info(plan_.problem.output).block_bytes, !swapped};
  // The rows of y that go now are whole row tiles if the schedule is swapped, and otherwise some columns of each.
  for (int row_tile = 0; row_tile < std::ssize(sums); ++row_tile) {
    const int first = row_tile * tile::kWarpgroupRows - (swapped ? first_row : 0);
    if (swapped && (first < 0 || first >= rows)) continue;
    const U32 own = warp % kWarpgroupWarps * tile::kMmaRows + first;
    Accumulator part{k_.lane(), {own}, 0, swapped ? plan_.schedule.width : rows};
    if (geometry_.pairs_branches) part = {{own / 2 + tile::MmaLane{k_.lane()}.quad}, part.columns()};
    const std::size_t skipped = swapped ? 0 : first_row / tile::kQuadSize;
    store_sums(k_, part.map([&](const Sum& sum) { return sums[row_tile](sum.own_row, skipped + sum.own_column); }), to,
               plan_.problem.output);
  }
}

void WideEpilogue::scatter_boxes(const WideTask& task, const Words& y_rows, const Ptr& boxes, const U32& warp,
                                 const Place& origin, int first_row) const {
  const U32& first_byte = origin.column;
  constexpr int kPiece = tile::kPieceBytes;
  const tile::Panels& panels = geometry_.y_boxes;
  const int row_lanes = panels.row_bytes / kPiece;
  const U32 thread = warp % kWarpgroupWarps * kWarpSize + k_.lane(), offset = thread % row_lanes * kPiece;
  const Pred below_n = first_byte + offset < operands_.n * info(plan_.problem.output).block_bytes;
  // The rows of one pass lie in one word of `y_rows`.
  const int pass_rows = std::min(tile::kWarpgroupThreads / row_lanes, 16);
  const Pred takes_part = below_n & (thread / row_lanes < pass_rows);
  for (int first = 0; first < panels.rows; first += pass_rows) {
    const U32 row = first + thread / row_lanes % pass_rows;
    const U32 y_row = shuffle_from(y_rows[(first_row + first) / kWarpSize], (first_row + row) % kWarpSize);
    store_words(operands_.y_row(y_row) + (first_byte + offset),
                load_words(boxes + panels.offset_of(row, offset), kPiece),
                takes_part & tasks_.has_row(task, origin.row + first_row + row));
  }
}

void WideEpilogue::finish(const U32& warp) const { tile_store(warp).finish(); }

}  // namespace ptxgen::emitters
