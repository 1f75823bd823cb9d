#include "ir/tile/copy.hpp"

#include <algorithm>
#include <bit>

namespace ptxgen::tile {

using namespace dsl;

namespace {

void copy_rows_in_bulk(const Stage& stage, const Ptr& to, const StagedRows& staged, const RowWindow& window) {
  const int rows_per_copy = window.pitch == staged.row_bytes ? staged.strip_rows : 1;
  stage.copy_in_bulk(window.rows * window.row_bytes, [&](const Stage::BulkCopy& copy) {
    for (int row = 0; row < staged.rows(); row += rows_per_copy) {
      const U32 rows = min(saturating_sub(window.rows, row), rows_per_copy);
      copy(to + staged.layout()(row), window.first + row * window.pitch, rows * window.row_bytes);
    }
  });
}

void copy_rows_in_pieces(const Stage& stage, const Ptr& to, const StagedRows& staged, const RowWindow& window) {
  gather_pieces(stage, to, staged, [&](const U32& row, const U32& offset) {
    return Piece{.from = window.first.at(row, window.pitch) + offset,
                 .exists = (row < window.rows) & (offset < window.row_bytes)};
  });
}

}  // namespace

void copy_rows(const Stage& stage, const Ptr& to, const StagedRows& staged, const RowWindow& window) {
  (stage.shape().bulk_copies ? copy_rows_in_bulk : copy_rows_in_pieces)(stage, to, staged, window);
}

void gather_pieces(const Stage& stage, const Ptr& to, const StagedRows& staged,
                   const std::function<Piece(const U32&, const U32&)>& source) {
  // Short rows share an instruction.
  const int pieces = staged.row_bytes / Stage::kPieceBytes;
  const int lanes_per_row = std::min(kWarpSize, static_cast<int>(std::bit_ceil(static_cast<unsigned>(pieces))));
  const U32 lane = stage.kernel().lane();
  for (int first_row = 0; first_row < staged.rows(); first_row += kWarpSize / lanes_per_row) {
    for (int first_piece = 0; first_piece < pieces; first_piece += lanes_per_row) {
      const U32 row = first_row + lane / lanes_per_row;
      const U32 offset = (first_piece + lane % lanes_per_row) * Stage::kPieceBytes;
      const Piece piece = source(row, offset);
      const Pred wanted = piece.exists & (row < staged.rows()) & (offset < staged.row_bytes);
      stage.copy_piece(to + staged.layout()(row) + offset, piece.from, piece.valid_bytes, wanted);
    }
  }
}

}  // namespace ptxgen::tile
