#include "emitters/matmul/wide/weight_tiles.hpp"

namespace ptxgen::emitters {

using namespace dsl;

constexpr int kPiece = tile::Stage::kPieceBytes;

WeightTiles::WeightTiles(EntryBuilder& k, const WidePlan& plan, const LinearOperands& operands)
    : k_(k), plan_(plan), geometry_(plan.geometry), operands_(operands) {
  for (int plane = 0; plane < geometry_.planes && geometry_.w_ring.bulk_copies; ++plane) {
    const MatrixPlace& w = plane == 0 ? plan.w : plan.w_gate;
    maps_.push_back(k.tensor_map(plane_name("w", plane) + "_map", w.place, w.map(geometry_.w_tile)));
  }
}

void WeightTiles::warm_up() const {
  for (const U64& map : maps_) tile::prefetch_map(k_, map);
}

void WeightTiles::copy(const tile::Stage& stage, const U32& producer, const WideTask& task, const U32& step) const {
  const tile::TileShape& shape = geometry_.w_tile;
  const U32 first_row = task.w_tile * shape.rows, first_byte = step * geometry_.step_bytes;
  const U32 first_piece = geometry_.step_bytes % kPiece == 0 ? first_byte : U32{first_byte & -kPiece};
  const auto tile_of = [&](int plane) { return stage.memory() + plane * shape.bytes(); };
  if (!maps_.empty()) {
    const bool one_tile = plan_.problem.m.max * plan_.problem.slots() <= geometry_.y_rows * plan_.problem.matrices();
    stage.expect_tensors(geometry_.planes * shape.bytes(), [&] {
      for (int plane = 0; plane < geometry_.planes; ++plane) {
        stage.copy_tensor(tile_of(plane), maps_[plane], {first_piece, task.matrix * operands_.n + first_row},
                          one_tile ? tile::Reuse::None : tile::Reuse::Likely);
      }
    });
  }
  for (int plane = 0; plane < geometry_.planes && maps_.empty(); ++plane) {
    const U32 thread = producer * kWarpSize + k_.lane();
    if (geometry_.skewed_w) {
      copy_skewed_tile(stage, tile_of(plane), shape, codes(task, plane), first_row, first_byte, thread);
    } else {
      copy_tile(stage, tile_of(plane), shape, codes(task, plane), first_row, first_piece, thread);
    }
  }
  if (!plan_.problem.weight.scales) return;
  k_.when(producer == 0, [&] {
    for (int plane = 0; plane < geometry_.planes; ++plane)
      scales(task, plane).copy(stage, staged_scales(stage.memory(), plane), task.w_tile, step);
  });
}

WeightRow WeightTiles::row(const Ptr& stage, const WideTask& task, const U32& step, int plane, const U32& first_row,
                           const U32& row) const {
  const tile::TileShape& shape = geometry_.w_tile;
  const U32 first_byte = step * geometry_.step_bytes;
  const tile::Matrix matrix = codes(task, plane);
  const U32 skew =
      geometry_.skewed_w
          ? tile::skew_of(matrix.first.at(task.w_tile * shape.rows + first_row + row, matrix.pitch) + first_byte)
          : U32{first_byte % kPiece};
  WeightRow staged{.codes = stage + (shape.offset_of(first_row + row, 0) + skew) + plane * shape.bytes(),
                   .first_column = step * geometry_.step_columns,
                   .swizzled = shape.swizzled()};
  if (const auto& blocks = plan_.problem.weight.scales) {
    const U32 scale_row = blocks->rows % tile::kMmaRows == 0 ? first_row : U32{first_row + row};
    staged.scales = scales(task, plane).row(staged_scales(stage, plane), task.w_tile, step, scale_row);
  }
  return staged;
}

tile::Matrix WeightTiles::codes(const WideTask& task, int plane) const {
  return {operands_.weight_row({task.matrix, plane}, 0).codes, operands_.w_pitch(), operands_.n,
          narrow(operands_.w_pitch())};
}

ScaleStream WeightTiles::scales(const WideTask& task, int plane) const {
  return {plan_.problem,         operands_, {task.matrix, plane}, geometry_.scales, geometry_.w_tile.rows,
          geometry_.step_columns};
}

Ptr WeightTiles::staged_scales(const Ptr& stage, int plane) const {
  return geometry_.scales_in_stage.in(stage) + plane * geometry_.scales.bytes();
}

}  // namespace ptxgen::emitters
