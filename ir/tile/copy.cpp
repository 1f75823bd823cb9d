#include "ir/tile/copy.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace ptxgen::tile {

using namespace dsl;

namespace {

constexpr int kPiece = kPieceBytes;

bool is_skewed(const RowWindow& window) {
  return window.pitch % kPiece != 0 || !skew_of(window.first).is(0) || !(window.row_bytes % kPiece).is(0);
}

void copy_skewed_rows_in_bulk(const Stage& stage, const Ptr& to, const StagedRows& staged, const RowWindow& window) {
  std::vector<U32> sizes;
  U32 total = 0;
  for (int row = 0; row < staged.rows(); ++row) {
    const U32 end = (skew_of(window.first) + row * window.pitch % kPiece) % kPiece + window.row_bytes;
    total = total + sizes.emplace_back(select(row < window.rows, dsl::ceil_div(end, kPiece) * kPiece, 0));
  }
  stage.copy_in_bulk(total, [&](const Stage::BulkCopy& copy) {
    for (int row = 0; row < staged.rows(); ++row)
      copy(to + staged.layout()(row), piece_of(window.first + row * window.pitch), sizes[row]);
  });
}

void copy_rows_in_bulk(const Stage& stage, const Ptr& to, const StagedRows& staged, const RowWindow& window) {
  if (is_skewed(window)) return copy_skewed_rows_in_bulk(stage, to, staged, window);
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
    const Ptr first = window.first.at(row, window.pitch);
    const U32 end = skew_of(first) + window.row_bytes;
    const Pred exists = (row < window.rows) & (offset < end);
    if (!is_skewed(window)) return Piece{.from = first + offset, .exists = exists};
    return Piece{piece_of(first) + offset, min(end - offset, kPiece), exists};
  });
}

}  // namespace

int skewed_bytes(int bytes, std::int64_t step) {
  return round_up(bytes + kPiece - static_cast<int>(std::gcd(step, kPiece)), kPiece);
}

void copy_rows(const Stage& stage, const Ptr& to, const StagedRows& staged, const RowWindow& window) {
  (stage.shape().bulk_copies ? copy_rows_in_bulk : copy_rows_in_pieces)(stage, to, staged, window);
}

void gather_pieces(const Stage& stage, const Ptr& to, const StagedRows& staged,
                   const std::function<Piece(const U32&, const U32&)>& source) {
  // Short rows share an instruction.
  const int pieces = staged.row_bytes / kPieceBytes;
  const int lanes_per_row = std::min(kWarpSize, static_cast<int>(std::bit_ceil(static_cast<unsigned>(pieces))));
  const U32 lane = stage.kernel().lane();
  for (int first_row = 0; first_row < staged.rows(); first_row += kWarpSize / lanes_per_row) {
    for (int first_piece = 0; first_piece < pieces; first_piece += lanes_per_row) {
      const U32 row = first_row + lane / lanes_per_row;
      const U32 offset = (first_piece + lane % lanes_per_row) * kPieceBytes;
      const Piece piece = source(row, offset);
      const Pred wanted = piece.exists & (row < staged.rows()) & (offset < staged.row_bytes);
      stage.copy_piece(to + staged.layout()(row) + offset, piece.from, piece.valid_bytes, wanted);
    }
  }
}

}  // namespace ptxgen::tile
