#include "emitters/matmul/wide_epilogue.hpp"

#include "emitters/formats/scalars.hpp"
#include "ir/dsl/convert.hpp"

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
    matrix_ =
        plan.schedule.splits > 1 ? plan.split_sums(k, operands) : tile::Matrix{operands.y_row(0), operands.y_pitch()};
  }
}

void WideEpilogue::store(const WideTask& task, const U32& warp, TileSums sums) const {
  for (auto& row_tile : sums) {
    for (F32& sum : row_tile) sum = sum * operands_.alpha;
  }
  map_ ? store_in_boxes(task, warp, sums) : store_from_lanes(task, warp, sums);
}

void WideEpilogue::store_from_lanes(const WideTask& task, const U32& warp, const TileSums& sums) const {
  const tile::MmaLane lane{k_.lane()};
  const int halves = geometry_.halves;
  const U32 first_row = task.x_tile * geometry_.y_rows + lane.member * (2 / halves);
  const U32 first_column = task.w_tile * geometry_.w_tile.rows + first_row_of(plan_.schedule, warp, 0) + lane.quad;
  for (int i = 0; i < std::ssize(sums[0]); i += halves) {
    const U32 row = first_row + (i / 4 * tile::kMmaColumns + i % 2) / halves;
    for (int row_tile = 0; row_tile < std::ssize(sums); ++row_tile) {
      const U32 column = first_column + row_tile * tile::kGroupRows + i / 2 % 2 * 8;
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
  const U32 first_byte = (task.w_tile * plan_.schedule.groups + group) * (geometry_.y_boxes * kSwizzleBytes);
  for (int first = 0; first < geometry_.y_rows; first += box.rows) {
    finish(warp);
    k_.barrier(1 + group, tile::kGroupThreads);
    fill_boxes(boxes, warp, sums, first);
    k_.emit({Op::FenceProxyAsync});
    k_.barrier(1 + group, tile::kGroupThreads);
    as_leader(warp, [&] {
      const U32 row = split_row(task) + task.x_tile * geometry_.y_rows + first;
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
  const U32 lane = k_.lane(), first_column = warp % kGroupWarps * tile::kMmaRows;
  const auto place = [&](int row_tile, const U32& row, const U32& column) {
    const U32 byte = column * info(geometry_.stored).block_bytes;
    return boxes.at(row_tile * geometry_.y_boxes / plan_.schedule.row_tiles + byte / kSwizzleBytes, box.bytes()) +
           box.offset_of(row, byte % kSwizzleBytes);
  };
  for (int row_tile = 0; row_tile < std::ssize(sums); ++row_tile) {
    for (int row = 0; row < box.rows; row += 16) {
      const F32* const values = &sums[row_tile][(first_row + row) / 2];
      if (geometry_.stored == model::Element::F32) {
        const tile::MmaLane at{lane};
        for (int i = 0; i < 8; ++i) {
          const Ptr to = place(row_tile, at.column(i % 2), first_column + at.quad + i / 2 % 2 * 8);
          dsl::store(to + (row + i / 4 * 8) * kSwizzleBytes, values[i].reinterpret(Type::U32), 4);
        }
        continue;
      }
      const auto pair = [&](int i) {
        return floats_to_pair(values[2 * i], values[2 * i + 1], half_type(geometry_.stored));
      };
      const Ptr to = place(row_tile, lane / 16 * 8 + lane % 8, first_column + (lane & 8));
      tile::store_matrices_transposed(to + row * kSwizzleBytes, {pair(0), pair(1), pair(2), pair(3)});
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
