#include "emitters/matmul/wide/epilogue.hpp"

#include <algorithm>

#include "emitters/formats/scalars.hpp"
#include "ir/tile/panels.hpp"

namespace ptxgen::emitters {

using namespace dsl;
using ptx::Op;
using tile::kGroupWarps;
using tile::kSwizzleBytes;

constexpr int kFirstGroupBarrier = 1;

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
  for (auto& row_tile : sums) {
    for (F32& sum : row_tile) sum = sum * operands_.alpha;
  }
  if (cluster_sum_) return add_and_store(task, warp, sums);
  sums = results(task, warp, std::move(sums));
  plan_.schedule.store_rows != 0 ? store_in_boxes(task, warp, sums) : store_from_lanes(task, warp, sums);
}

WideEpilogue::Place WideEpilogue::place_of(const U32& warp, int row_tile, int sum) const {
  const tile::MmaLane lane{k_.lane()};
  return in_y(first_row_of(plan_.schedule, warp, row_tile) + lane.quad + sum / 2 % 2 * 8,
              lane.member * (2 / geometry_.halves) + (sum / 4 * tile::kMmaColumns + sum % 2) / geometry_.halves);
}

TileSums WideEpilogue::results(const WideTask& task, const U32& warp, TileSums sums) const {
  const int row_tiles = plan_.schedule.row_tiles;
  for (int row_tile = 0; row_tile < row_tiles; ++row_tile) {
    for (int i = 0; i < std::ssize(sums[0]); i += geometry_.halves) {
      std::vector<F32> products;
      for (int plane = 0; plane < geometry_.planes; ++plane) {
        const Sums& own = sums[plane * row_tiles + row_tile];
        products.push_back(geometry_.halves == 1 ? own[i] : F32{own[i] + own[i + 1]});
      }
      const U32 column = min(task.w_tile * geometry_.w_tile.rows + place_of(warp, row_tile, i).column, operands_.n - 1);
      F32 result = plan_.schedule.splits_in_workspace() ? products[0] : operands_.result(products, task.matrix, column);
      if (plan_.problem.bias) result = select(task.has_matrix, result, 0.0F);
      sums[row_tile][i] = result;
    }
  }
  sums.resize(row_tiles);
  return sums;
}

void WideEpilogue::add_and_store(const WideTask& task, const U32& warp, const TileSums& sums) const {
  std::vector<F32> all;
  for (const auto& row_tile : sums) all.insert(all.end(), row_tile.begin(), row_tile.end());
  cluster_sum_->add(task.team, warp, all, [&](const std::vector<F32>& totals) {
    TileSums tiles;
    for (auto next = totals.begin(); next != totals.end(); next += std::ssize(sums[0]))
      tiles.emplace_back(next, next + std::ssize(sums[0]));
    store_from_lanes(task, warp, results(task, warp, tiles));
  });
}

void WideEpilogue::store_from_lanes(const WideTask& task, const U32& warp, const TileSums& sums) const {
  // All are looked up before the first store, after which a load would be made again.
  Words rows;
  for (int i = 0; i < std::ssize(sums[0]) && plan_.problem.stack; ++i)
    rows.push_back(tasks_.y_row(task, place_of(warp, 0, i).row));
  for (int i = 0; i < std::ssize(sums[0]); i += geometry_.halves) {
    for (int row_tile = 0; row_tile < std::ssize(sums); ++row_tile) {
      const Place place = place_of(warp, row_tile, i);
      const U32 row = plan_.problem.stack ? rows[i] : U32{split_row(task) + task.x_tile * geometry_.y_rows + place.row};
      const U32 column = task.w_tile * geometry_.w_tile.rows + place.column;
      store_float(geometry_.stored, matrix_.first.at(row, matrix_.pitch), column, sums[row_tile][i],
                  tasks_.has_row(task, place.row) & (column < operands_.n));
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
    k_.barrier(kFirstGroupBarrier + group, tile::kGroupThreads);
    fill_boxes(boxes, warp, sums, first);
    if (map_) k_.emit({Op::FenceProxyAsync});
    k_.barrier(kFirstGroupBarrier + group, tile::kGroupThreads);
    if (!map_) {
      scatter_boxes(task, boxes, warp, first, first_byte);
      continue;
    }
    as_leader(warp, [&] {
      const U32 row = split_row(task) + task.x_tile * geometry_.y_rows + origin.row + first;
      for (int i = 0; i < geometry_.y_boxes; ++i) {
        const std::vector<U32> corner = plan_.y.corner(first_byte + i * kSwizzleBytes, task.matrix, row);
        tile::store_tensor(k_, *map_, corner, boxes + i * box.bytes());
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

void WideEpilogue::scatter_boxes(const WideTask& task, const Ptr& boxes, const U32& warp, int first_row,
                                 const U32& first_byte) const {
  constexpr int kPiece = tile::Stage::kPieceBytes;
  const tile::Panels panels{geometry_.y_box.rows, geometry_.y_boxes * kSwizzleBytes, kSwizzleBytes};
  const int row_lanes = panels.row_bytes / kPiece;
  const U32 thread = warp % kGroupWarps * kWarpSize + k_.lane(), offset = thread % row_lanes * kPiece;
  const Pred below_n = first_byte + offset < operands_.n * info(geometry_.stored).block_bytes;
  k_.loop("rows", {thread / row_lanes, panels.rows, tile::kGroupThreads / row_lanes}, [&](const U32& row) {
    const Ptr to = operands_.y_row(tasks_.y_row(task, first_row + row)) + (first_byte + offset);
    store_words(to, load_words(boxes + panels.offset_of(row, offset), kPiece),
                below_n & tasks_.has_row(task, first_row + row));
  });
}

void WideEpilogue::finish(const U32& warp) const {
  if (map_) as_leader(warp, [&] { k_.emit({Op::StoreWaitRead}, {0}); });
}

void WideEpilogue::as_leader(const U32& warp, const Kernel::Body& body) const {
  k_.when(warp % kGroupWarps == 0, [&] { k_.in_one_lane(body); });
}

}  // namespace ptxgen::emitters
