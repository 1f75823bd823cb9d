#include "ir/tile/tile_loader.hpp"

#include <numeric>

#include "ir/tile/copy.hpp"

namespace ptxgen::tile {

using namespace dsl;

U32 TileShape::offset_of(const U32& row, const U32& offset) const {
  return swizzled() ? Panels{rows, row_bytes, kSwizzleBytes}.offset_of(row, offset) : U32{row * row_bytes + offset};
}

void copy_tile(const Stage& stage, const Ptr& to, const TileShape& tile, const Matrix& matrix, const U32& first_row,
               const U32& first_byte, const U32& thread) {
  constexpr int kPiece = kPieceBytes;
  const int threads = stage.shape().producers * kWarpSize, row_pieces = tile.row_bytes / kPiece;
  const int pieces = tile.rows * row_pieces;
  // Loads through registers wait for their data, so several go together: as many as make about 32 loads.
  const int load_bytes = matrix.first.at(thread, matrix.pitch).address().alignment(matrix.row_bytes.alignment(kPiece));
  const int together = stage.shape().lane_stores ? std::min(2 * load_bytes, 4) : 1;

  stage.kernel().loop("pieces", {thread, pieces, together * threads}, [&](const U32& first) {
    std::vector<std::function<void()>> stores;
    for (int i = 0; i < together; ++i) {
      const U32 piece = first + i * threads, row = piece / row_pieces, offset = piece % row_pieces * kPiece;
      const U32 matrix_row = first_row + row, column = first_byte + offset;
      const U32 valid = select(matrix_row < matrix.rows, min(saturating_sub(matrix.row_bytes, column), kPiece), 0);
      // What is not read still needs an address within the matrix.
      const Pred reads = valid != 0;
      const Ptr from = matrix.first.at(select(reads, matrix_row, 0), matrix.pitch) + select(reads, column, 0);
      const Ptr place = to + tile.offset_of(row, offset);
      if (!stage.shape().lane_stores) return stage.copy_piece(place, from, valid, true);
      stores.emplace_back([=, words = load_words(from, kPiece, valid)] { store_words(place, words, piece < pieces); });
    }
    for (const auto& store : stores) store();
  });
}

void copy_skewed_tile(const Stage& stage, const Ptr& to, const TileShape& tile, const Matrix& matrix,
                      const U32& first_row, const U32& first_byte, const U32& thread) {
  // Rows that are 16 apart have the same skew whatever the pitch, so their pieces share most of their addresses.
  const int band = std::gcd(tile.rows, kPieceBytes), row_pieces = tile.row_bytes / kPieceBytes;
  Kernel& k = stage.kernel();
  k.loop("pieces", {thread, band * row_pieces, stage.shape().producers * kWarpSize}, [&](const U32& piece) {
    for (int first = 0; first < tile.rows; first += band) {
      const TilePiece own{piece / row_pieces + first, piece % row_pieces * kPieceBytes, true};
      piece_of_skewed_tile(own, to, tile, matrix, first_row, first_byte).start(k);
    }
  });
}

U32 bytes_within(const U32& row_bytes, const U32& column) {
  if ((row_bytes % kPieceBytes).is(0)) return select(column < row_bytes, kPieceBytes, 0);
  return min(saturating_sub(row_bytes, column), kPieceBytes);
}

namespace {

/// The part of a piece's row that is the same for all the thread's pieces is compared and multiplied only once.
struct SplitRow {
  SplitRow(const U32& row, const Matrix& matrix, const U32& first_row, int period)
      : near(first_row + row.without_addend() + row.addend() % period),
        far(row.addend() / period * period),
        exists(Pred{(first_row + row < matrix.rows).is(1)} |
               (saturating_sub(matrix.rows, first_row + row.without_addend()) > row.addend())) {}

  U32 near, far;
  Pred exists;
};

}  // namespace

LaneCopy piece_of_tile(const TilePiece& piece, const Ptr& to, const TileShape& tile, const Matrix& matrix,
                       const U32& first_row, const U32& first_byte) {
  const SplitRow row{piece.row, matrix, first_row, 1};
  const U32 column = first_byte + piece.offset;
  return {to + tile.offset_of(piece.row, piece.offset),
          (matrix.first.at(row.near, matrix.pitch) + column).at(row.far, matrix.pitch), kPieceBytes,
          select(row.exists, bytes_within(matrix.row_bytes, column), 0), piece.exists};
}

LaneCopy piece_of_skewed_tile(const TilePiece& piece, const Ptr& to, const TileShape& tile, const Matrix& matrix,
                              const U32& first_row, const U32& first_byte) {
  const SplitRow row{piece.row, matrix, first_row, kPieceBytes / matrix.pitch.alignment(kPieceBytes)};
  const Ptr first = matrix.first.at(row.near, matrix.pitch) + first_byte;
  const U32 end = skew_of(first) + (matrix.row_bytes - first_byte);
  const U32 valid = matrix.whole_pieces ? select(piece.offset < end, U32{kPieceBytes}, 0)
                                        : min(saturating_sub(end, piece.offset), kPieceBytes);
  const Ptr from = (piece_of(first) + piece.offset).at(row.far, matrix.pitch);
  return {to + tile.offset_of(piece.row, piece.offset),
          {from.space(), from.address().multiple_of(kPieceBytes)},
          kPieceBytes,
          select(row.exists, valid, 0),
          piece.exists};
}

}  // namespace ptxgen::tile
