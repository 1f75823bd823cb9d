#include "emitters/matmul/wide_streams.hpp"

#include <numeric>

#include "emitters/matmul/scale_stream.hpp"
#include "ir/tile/mma.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;
using tile::kSwizzleBytes;

ScaleStream scale_stream(const WidePlan& plan, const LinearOperands& operands) {
  return {plan.problem, operands, plan.geometry.scales, plan.geometry.w_tile.rows, plan.geometry.step_columns};
}

/// The rows of x that one block loads; with a cluster, for both.
int own_rows(const WidePlan& plan) { return plan.geometry.x_box.rows / plan.schedule.cluster; }

int strip_rows(const WidePlan& plan) {
  const int rows = plan.geometry.x_box.rows;
  return std::gcd(own_rows(plan), rows <= 32 ? 8 : rows <= 128 ? 16 : 32);
}

void prefetch(Kernel& k, const std::optional<U64>& map) {
  if (map) k.in_one_lane([&] { k.emit({ptx::Op::PrefetchTensorMap}, {*map}); });
}

}  // namespace

WeightTiles::WeightTiles(EntryBuilder& k, const WidePlan& plan, const LinearOperands& operands)
    : k_(k), plan_(plan), operands_(operands) {
  if (plan.geometry.w_ring.bulk_copies) map_ = k.tensor_map("w_map", plan.w.place, plan.w.map(plan.geometry.w_tile));
}

void WeightTiles::warm_up() const { prefetch(k_, map_); }

void WeightTiles::copy(const tile::Stage& stage, const U32& producer, const WideTask& task, const U32& step) const {
  const tile::TileShape& shape = plan_.geometry.w_tile;
  const U32 first_row = task.w_tile * shape.rows, first_byte = step * shape.row_bytes;
  if (map_) {
    const auto reuse = plan_.problem.m.max <= plan_.geometry.y_rows ? tile::Reuse::None : tile::Reuse::Likely;
    stage.expect_tensors(shape.bytes(),
                         [&] { stage.copy_tensor(stage.memory(), *map_, {first_byte, first_row}, reuse); });
  } else {
    const tile::Matrix codes{operands_.weight_row(0).codes, operands_.w_pitch(), operands_.n,
                             narrow(operands_.w_pitch())};
    copy_tile(stage, stage.memory(), shape, codes, first_row, first_byte, producer * kWarpSize + k_.lane());
  }
  if (!plan_.problem.weight.scales) return;
  k_.when(producer == 0, [&] {
    scale_stream(plan_, operands_).copy(stage, plan_.geometry.scales_in_stage.in(stage.memory()), task.w_tile, step);
  });
}

WeightRow WeightTiles::row(const Ptr& stage, const WideTask& task, const U32& step, const U32& first_row,
                           const U32& row) const {
  const WideGeometry& geometry = plan_.geometry;
  WeightRow staged{.codes = stage + geometry.w_tile.offset_of(first_row + row, 0),
                   .first_column = step * geometry.step_columns,
                   .swizzled = geometry.w_tile.swizzled()};
  if (const auto& plane = plan_.problem.weight.scales) {
    const U32 scale_row = plane->rows % tile::kMmaRows == 0 ? first_row : U32{first_row + row};
    staged.scales =
        scale_stream(plan_, operands_).row(geometry.scales_in_stage.in(stage), task.w_tile, step, scale_row);
  }
  return staged;
}

XTiles::XTiles(EntryBuilder& k, const WidePlan& plan, const LinearOperands& operands)
    : k_(k), plan_(plan), operands_(operands) {
  if (plan.geometry.x_ring.bulk_copies) {
    map_ = k.tensor_map("x_map", plan.x.place, plan.x.map({own_rows(plan), kSwizzleBytes}));
    const bool overhangs = plan.problem.m.ranged || plan.problem.m.max % plan.geometry.y_rows != 0;
    if (overhangs && strip_rows(plan) < own_rows(plan)) {
      strip_map_ = k.tensor_map("x_strip_map", plan.x.place, plan.x.map({strip_rows(plan), kSwizzleBytes}));
    }
  } else if (plan.geometry.prepared) {
    matrix_ = plan.prepared_x(k, operands);
  } else {
    matrix_ = {operands.x_row(0), operands.x_pitch(), operands.m, operands.k * 2};
  }
}

void XTiles::warm_up() const { prefetch(k_, map_); }

int XTiles::parts() const { return plan_.geometry.step_columns / plan_.geometry.box_columns / plan_.schedule.x_boxes; }

void XTiles::copy(const tile::Stage& stage, const U32& producer, const WideTask& task, const U32& step,
                  int part) const {
  const tile::TileShape& box = plan_.geometry.x_box;
  const int boxes = plan_.schedule.x_boxes;
  const U32 first_row = task.x_tile * box.rows, first_byte = (step * parts() + part) * (boxes * kSwizzleBytes);
  if (map_) stage.expect_tensors(boxes * box.bytes(), [&] { copy_tensors(stage, first_row, first_byte); });
  for (int i = 0; i < boxes && !map_; ++i) {
    copy_tile(stage, stage.memory() + i * box.bytes(), box, matrix_, first_row, first_byte + i * kSwizzleBytes,
              producer * kWarpSize + k_.lane());
  }
  if (plan_.geometry.x_scales_in_stage.bytes != 0) k_.when(producer == 0, [&] { copy_scales(stage, task, step); });
}

// A row of zeros past the tensor's end takes several times as long as a real one. So a tile that overhangs is loaded in
// strips, and those past the end repeat the first; their sums are never used.
void XTiles::copy_tensors(const tile::Stage& stage, const U32& first_row, const U32& first_byte) const {
  const int rows = own_rows(plan_);
  const U32 own = k_.block() % plan_.schedule.cluster * rows, end = operands_.m * plan_.geometry.halves;
  const auto copy_rows = [&](const U64& map, const U32& tile_row, const U32& row) {
    for (int i = 0; i < plan_.schedule.x_boxes; ++i) {
      const Ptr to = stage.memory().at(tile_row, kSwizzleBytes) + i * plan_.geometry.x_box.bytes();
      stage.copy_tensor(to, map, {first_byte + i * kSwizzleBytes, row}, tile::Reuse::Likely);
    }
  };
  k_.either(
      strip_map_ ? first_row + own + rows <= end : Pred{true}, [&] { copy_rows(*map_, own, first_row + own); },
      [&] {
        k_.loop("strips", {own, own + rows, strip_rows(plan_)}, [&](const U32& strip) {
          copy_rows(*strip_map_, strip, select(first_row + strip < end, first_row + strip, 0));
        });
      });
}

tile::Layout XTiles::scale_places() const {
  const int tiles = plan_.schedule.columns / tile::kMmaColumns;
  if (tiles % 2 != 0) return {{plan_.schedule.columns, 1}};
  return {{2, 1}, {tile::kQuadSize, 4}, {2, 2}, {tiles / 2, 16}};
}

void XTiles::copy_scales(const tile::Stage& stage, const WideTask& task, const U32& step) const {
  const WideGeometry& geometry = plan_.geometry;
  const int rows = plan_.schedule.columns;
  for (int span = 0; span < geometry.step_columns / geometry.span_columns; ++span) {
    const U32 column = step * geometry.step_columns + span * geometry.span_columns;
    const Ptr mine = geometry.x_scales_in_stage.in(stage.memory()).at(span * rows + scale_places()(k_.lane()), 4);
    for (int first = 0; first < rows; first += kWarpSize) {
      const U32 row = task.x_tile * rows + first + k_.lane();
      stage.copy_async(mine + first * 4, operands_.x_scale(min(row, operands_.m - 1), min(column, operands_.k - 1)), 4,
                       4, first + k_.lane() < rows);
    }
  }
}

std::vector<F32> XTiles::scales(const Ptr& stage, int span, const U32& member) const {
  if (!plan_.geometry.scales_sums) return {};
  const int rows = plan_.schedule.columns, together = rows % 16 == 0 ? 4 : 2;
  const Ptr mine = plan_.geometry.x_scales_in_stage.in(stage).at(span * rows + member * together, 4);
  std::vector<F32> scales;
  for (int first = 0; first < rows; first += tile::kQuadSize * together) {
    for (const U32& word : load_words(mine + first * 4, together * 4)) scales.emplace_back(word.reinterpret(Type::F32));
  }
  return scales;
}

RowScales::RowScales(Kernel& k, const LinearOperands& operands, const WideGeometry& geometry, std::vector<U32> rows,
                     const U32& first_step)
    : k_(k),
      operands_(operands),
      step_columns_(geometry.step_columns),
      rows_(geometry.scales_sums ? std::move(rows) : std::vector<U32>{}),
      first_step_(first_step) {
  while (current_.size() < rows_.size()) {
    current_.emplace_back(k, 0.0F);
    next_.emplace_back(k, 0.0F);
  }
  load_four(first_step);
}

void RowScales::load_four(const U32& step) const {
  const U32 column = min((step + k_.lane() % tile::kQuadSize) * step_columns_, operands_.k - 1);
  Words scales(rows_.size());
  for (std::size_t i = 0; i < rows_.size(); ++i)
    scales[i] = load(operands_.x_scale(min(rows_[i], operands_.m - 1), column), 4);
  for (std::size_t i = 0; i < rows_.size(); ++i) next_[i].set(scales[i].reinterpret(Type::F32));
}

void RowScales::begin(const U32& step, const Kernel::Body& wait) const {
  const Pred first = turn(step) == 0;
  for (std::size_t i = 0; i < rows_.size(); ++i) current_[i].set(select(first, next_[i].get(), current_[i].get()));
  wait();
  k_.when(first, [&] { load_four(step + tile::kQuadSize); });
}

F32 RowScales::of(const U32& step, int row) const {
  if (rows_.empty()) return 1.0F;
  return shuffle_from(current_[row].get(), k_.lane() / tile::kQuadSize * tile::kQuadSize + turn(step));
}

}  // namespace ptxgen::emitters
