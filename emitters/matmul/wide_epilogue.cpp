#include "emitters/matmul/wide_epilogue.hpp"

#include <algorithm>

#include "emitters/formats/scalars.hpp"
#include "ir/tile/panels.hpp"

namespace ptxgen::emitters {

using namespace dsl;
using ptx::Op;
using tile::kGroupWarps;
using tile::kSwizzleBytes;

WideEpilogue::WideEpilogue(EntryBuilder& k, const WidePlan& plan, const LinearOperands& operands)
    : k_(k), plan_(plan), geometry_(plan.geometry), operands_(operands) {
  if (plan.schedule.store_rows != 0) {
    map_ = k.tensor_map("y_map", plan.y.place, plan.y.map(geometry_.y_box));
  } else {
    matrix_ = plan.schedule.splits_in_workspace() ? plan.split_sums(k, operands)
                                                  : tile::Matrix{operands.y_row(0), operands.y_pitch()};
  }
}

void WideEpilogue::set_up() {
  if (!plan_.schedule.cluster_sums) return;
  cluster_sum_.emplace(k_, plan_.schedule.teams, geometry_.consumers,
                       plan_.schedule.row_tiles * plan_.schedule.columns / 2,
                       geometry_.cluster_region.in(k_.shared_memory()));
}

void WideEpilogue::store(const WideTask& task, const U32& warp, TileSums sums) const {
  for (auto& row_tile : sums) {
    for (F32& sum : row_tile) sum = sum * operands_.alpha;
  }
  if (cluster_sum_) return add_and_store(task, warp, sums);
  map_ ? store_in_boxes(task, warp, sums) : store_from_lanes(task, warp, sums);
}

void WideEpilogue::add_and_store(const WideTask& task, const U32& warp, const TileSums& sums) const {
  std::vector<F32> all;
  for (const auto& row_tile : sums) all.insert(all.end(), row_tile.begin(), row_tile.end());
  cluster_sum_->add(task.team, warp, all, [&](const std::vector<F32>& totals) {
    TileSums tiles;
    for (auto next = totals.begin(); next != totals.end(); next += std::ssize(sums[0]))
      tiles.emplace_back(next, next + std::ssize(sums[0]));
    store_from_lanes(task, warp, tiles);
  });
}

void WideEpilogue::store_from_lanes(const WideTask& task, const U32& warp, const TileSums& sums) const {
  const tile::MmaLane lane{k_.lane()};
  const int halves = geometry_.halves;
  for (int i = 0; i < std::ssize(sums[0]); i += halves) {
    for (int row_tile = 0; row_tile < std::ssize(sums); ++row_tile) {
      const Place place = in_y(first_row_of(plan_.schedule, warp, row_tile) + lane.quad + i / 2 % 2 * 8,
                               lane.member * (2 / halves) + (i / 4 * tile::kMmaColumns + i % 2) / halves);
      const U32 row = task.x_tile * geometry_.y_rows + place.row,
                column = task.w_tile * geometry_.w_tile.rows + place.column;
      const F32 sum = halves == 1 ? sums[row_tile][i] : F32{sums[row_tile][i] + sums[row_tile][i + 1]};
      store_float(geometry_.stored, matrix_.first.at(split_row(task) + row, matrix_.pitch), column, sum,
                  (row < operands_.m) & (column < operands_.n));
    }
  }
}

void WideEpilogue::store_in_boxes(const WideTask& task, const U32& warp, const TileSums& sums) const {
  const tile::TileShape& box = geometry_.y_box;
  const U32 group = warp / kGroupWarps;
  const Ptr boxes =
      geometry_.y_region.in(k_.shared_memory(tile::kSwizzlePeriod)).at(group, geometry_.y_boxes * box.bytes());
  const int group_rows = plan_.schedule.row_tiles * tile::kGroupRows;
  const Place origin = in_y(group * group_rows, 0), extent = in_y(group_rows, plan_.schedule.columns);
  const U32 first_byte = (task.w_tile * geometry_.w_tile.rows + origin.column) * info(geometry_.stored).block_bytes;
  for (int first = 0; (first < extent.row).is(1); first += box.rows) {
    finish(warp);
    k_.barrier(1 + group, tile::kGroupThreads);
    fill_boxes(boxes, warp, sums, first);
    k_.emit({Op::FenceProxyAsync});
    k_.barrier(1 + group, tile::kGroupThreads);
    as_leader(warp, [&] {
      const U32 row = split_row(task) + task.x_tile * geometry_.y_rows + origin.row + first;
      for (int i = 0; i < geometry_.y_boxes; ++i) {
        k_.emit({.op = Op::StoreTensor, .width = 2},
                {*map_, first_byte + i * kSwizzleBytes, row, (boxes + i * box.bytes()).address()});
      }
      k_.emit({Op::StoreCommit});
    });
  }
}

void WideEpilogue::fill_boxes(const Ptr& boxes, const U32& warp, const TileSums& sums, int first_row) const {
  const tile::TileShape& box = geometry_.y_box;
  const model::Element element = geometry_.stored;
  const tile::StagedMatrix to{boxes,
                              {box.rows, geometry_.y_boxes * kSwizzleBytes, kSwizzleBytes},
                              info(element).block_bytes,
                              !plan_.schedule.swapped};
  for (int row_tile = 0; row_tile < std::ssize(sums); ++row_tile) {
    for (int column = 0; column < plan_.schedule.columns; column += 16) {
      const Place square = in_y(row_tile * tile::kGroupRows, column);
      if (!(square.row - first_row < box.rows).is(1)) continue;
      const Place corner = in_y(square.row - first_row, square.column);
      std::array<Value, 8> values;
      std::copy_n(&sums[row_tile][column / 2], values.size(), values.begin());
      to.store_square(warp % kGroupWarps * tile::kMmaRows + corner.row, corner.column, k_.lane(), values,
                      element == model::Element::F32 ? Type::F32 : half_type(element));
    }
  }
}

void WideEpilogue::finish(const U32& warp) const {
  if (map_) as_leader(warp, [&] { k_.emit({Op::StoreWaitRead}, {0}); });
}

void WideEpilogue::as_leader(const U32& warp, const Kernel::Body& body) const {
  k_.when(warp % kGroupWarps == 0, [&] { k_.in_one_lane(body); });
}

}  // namespace ptxgen::emitters
