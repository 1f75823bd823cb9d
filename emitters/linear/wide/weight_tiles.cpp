#include "emitters/linear/wide/weight_tiles.hpp"

namespace ptxgen::emitters {

using namespace dsl;

using tile::kPieceBytes;

WeightTiles::WeightTiles(EntryBuilder& k, const WidePlan& plan, const LinearOperands& operands)
    : k_(k), plan_(plan), geometry_(plan.geometry), operands_(operands) {
  for (int branch = 0; branch < geometry_.branches && geometry_.w_ring.bulk_copies; ++branch) {
    const MatrixPlace w = plan.weights(branch);
    maps_.push_back(k.tensor_map(operand_name("w", branch) + "_map", w.place, w.map(geometry_.w_tile)));
  }
}

void WeightTiles::warm_up() const {
  for (const U64& map : maps_) tile::prefetch_map(k_, map);
}

void WeightTiles::copy(const tile::Stage& stage, const U32& producer, const WideTask& task, const U32& step) const {
  const tile::TileShape& shape = geometry_.w_tile;
  const U32 first_row = task.w_tile * shape.rows, first_byte = step * geometry_.step_bytes;
  const U32 first_piece = geometry_.step_bytes % kPieceBytes == 0 ? first_byte : U32{first_byte & -kPieceBytes};
  const auto tile_of = [&](int branch) { return stage.memory() + branch * shape.bytes(); };
  if (!maps_.empty()) {
    const bool one_tile = plan_.problem.m.max * plan_.problem.slots() <= geometry_.y_rows * plan_.problem.matrices();
    stage.expect_tensors(geometry_.branches * shape.bytes(), [&] {
      for (int branch = 0; branch < geometry_.branches; ++branch) {
        const auto lines = operands_.lines(plan_.problem.weight.planes().front(), {task.matrix, branch});
        stage.copy_tensor(tile_of(branch), maps_[branch], {first_piece, lines.first_own / lines.step + first_row},
                          one_tile ? tile::Reuse::None : tile::Reuse::Likely);
      }
    });
  }
  for (int branch = 0; branch < geometry_.branches && maps_.empty() && !geometry_.streamed_w; ++branch) {
    const U32 thread = producer * kWarpSize + k_.lane();
    if (geometry_.skewed_w) {
      copy_skewed_tile(stage, tile_of(branch), shape, codes(task, branch), first_row, first_byte, thread);
    } else {
      copy_tile(stage, tile_of(branch), shape, codes(task, branch), first_row, first_piece, thread);
    }
  }
  for (const StreamedPlane& plane : geometry_.planes) {
    for (int branch = 0; branch < geometry_.branches; ++branch)
      stream(plane, stage.memory(), task, step, branch).copy(stage, producer);
  }
}

tile::LaneCopies WeightTiles::copies(const Ptr& stage, const WideTask& task, const U32& step) const {
  const tile::TileShape& shape = geometry_.w_tile;
  const U32 first_row = task.w_tile * shape.rows, first_byte = step * geometry_.step_bytes;
  const U32 first_piece = geometry_.step_bytes % kPieceBytes == 0 ? first_byte : U32{first_byte & -kPieceBytes};
  tile::LaneCopies all;
  for (int branch = 0; branch < geometry_.branches; ++branch) {
    for (const StreamedPlane& plane : geometry_.planes)
      append(all, stream(plane, stage, task, step, branch).copies(k_.thread(), k_.threads()));
    if (geometry_.streamed_w) continue;
    const Ptr to = stage + branch * shape.bytes();
    for (const tile::TilePiece& piece : tile::deal_pieces(shape.rows, shape.row_bytes, k_.thread(), k_.threads())) {
      all.emplace_back([=, this, matrix = codes(task, branch)] {
        return geometry_.skewed_w ? piece_of_skewed_tile(piece, to, shape, matrix, first_row, first_byte)
                                  : piece_of_tile(piece, to, shape, matrix, first_row, first_piece);
      });
    }
  }
  return all;
}

TileRows WeightTiles::rows(const Ptr& stage, const WideTask& task, const U32& step, const TileSums& places) const {
  const U32 quad = tile::MmaLane{k_.lane()}.quad;
  TileRows all;
  for (int i = 0; i < geometry_.sum_tiles; ++i) {
    const U32 first = places[i].first_rows()[0];
    const auto own = [&](int half) {
      if (geometry_.pairs_branches) return row(stage, task, step, half, first / 2, quad);
      return row(stage, task, step, i / plan_.schedule.row_tiles, first, quad + 8 * half);
    };
    all.push_back({own(0), own(1)});
  }
  return all;
}

WeightRow WeightTiles::row(const Ptr& stage, const WideTask& task, const U32& step, int branch, const U32& first_row,
                           const U32& row) const {
  const tile::TileShape& shape = geometry_.w_tile;
  const U32 first_byte = step * geometry_.step_bytes;
  U32 skew = first_byte % kPieceBytes;
  if (geometry_.skewed_w) {
    const tile::Matrix matrix = codes(task, branch);
    skew = tile::skew_of(matrix.first.at(task.w_tile * shape.rows + first_row + row, matrix.pitch) + first_byte);
  }
  WeightRow staged{.codes = stage + (shape.offset_of(first_row + row, 0) + skew) + branch * shape.bytes(),
                   .first_column = step * geometry_.step_columns,
                   .place = row % 8,
                   .codebook = geometry_.codebook_region.in(k_.shared_memory()),
                   .swizzled = shape.swizzled()};
  for (const StreamedPlane& plane : geometry_.planes) {
    const U32 own = plane.plane.rows % tile::kMmaRows == 0 ? first_row : U32{first_row + row};
    staged.of(plane.plane.role) = stream(plane, stage, task, step, branch).row(own, 0);
  }
  return staged;
}

tile::Matrix WeightTiles::codes(const WideTask& task, int branch) const {
  // Past a last step that is not whole there must be zeros.
  const bool whole_pieces =
      (operands_.k % geometry_.step_columns).is(0) &&
      operands_.n.alignment(kPieceBytes) * operands_.w_pitch().alignment(kPieceBytes) >= kPieceBytes;
  return {operands_.weight_row({task.matrix, branch}, 0).codes, operands_.w_pitch() * plan_.problem.row_step(),
          operands_.n, narrow(operands_.w_pitch()), whole_pieces};
}

PlaneStream WeightTiles::stream(const StreamedPlane& plane, const Ptr& stage, const WideTask& task, const U32& step,
                                int branch) const {
  return {operands_,   plane, plane.region.in(stage) + branch * plane.lines.bytes(), {task.matrix, branch},
          task.w_tile, step};
}

}  // namespace ptxgen::emitters
