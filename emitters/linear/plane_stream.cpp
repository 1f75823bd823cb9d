#include "emitters/linear/plane_stream.hpp"

#include <numeric>

namespace ptxgen::emitters {
namespace {

using namespace dsl;
using tile::ceil_div;

constexpr int kPiece = tile::Stage::kPieceBytes;

bool nested(int size, std::int64_t block) { return size % block == 0 || block % size == 0; }

/// The most blocks of `block` that a run of `size` touches, if it starts at a multiple of its size.
int blocks_touched(int size, std::int64_t block) {
  return static_cast<int>(ceil_div<std::int64_t>(size, block)) + (nested(size, block) ? 0 : 1);
}

/// index * size / block, in a form that keeps what is known of its alignment.
U32 blocks_before(const U32& index, int size, std::int64_t block) {
  return size % block == 0 ? index * (size / block) : index * size / block;
}

}  // namespace

tile::StagedRows PlaneStream::staged(const LinearProblem& problem, int band_rows, int chunk_columns) {
  const model::Plane plane = *problem.weight.plane(model::PlaneRole::Scales);
  const int size = info(plane.element).block_bytes, bytes = blocks_touched(chunk_columns, plane.columns) * size;
  const std::int64_t pitch = problem.k.ranged ? size : ceil_div(problem.k.max, plane.columns) * size;
  const int row_bytes = tile::skewed_bytes(bytes, std::gcd(pitch, chunk_columns % plane.columns == 0 ? bytes : size));
  return {blocks_touched(band_rows, plane.rows), 1, row_bytes, row_bytes};
}

void PlaneStream::copy(const tile::Stage& stage, const Ptr& to, const U32& band, const U32& chunk) const {
  const Ptr plane = lines_.first;
  const U64 plane_bytes = mul_wide(lines_.per_matrix * matrices_, lines_.pitch);
  gather_pieces(stage, to, staged_, [&](const U32& row, const U32& offset) {
    const U64 piece = offset_in_plane(first_scale_row(band) + row, chunk) / kPiece * kPiece + widen(offset);
    if ((piece + kPiece <= plane_bytes).is(1)) return tile::Piece{plane + piece};
    return tile::Piece{plane + select(piece < plane_bytes, piece, 0),
                       narrow(min(saturating_sub(plane_bytes, piece), kPiece))};
  });
}

PlaneRow PlaneStream::row(const Ptr& staged, const U32& band, const U32& chunk, const U32& row,
                          const U32& first_column) const {
  const U32 rows_into_block = nested(band_rows_, plane_.rows) ? 0 : band * band_rows_ % plane_.rows;
  const U32 scale_row = (rows_into_block + row) / plane_.rows;
  const U32 skew = narrow(offset_in_plane(first_scale_row(band) + scale_row, chunk)) % kPiece;
  const Ptr line = staged + staged_.layout()(scale_row) + (skew - bytes_before(chunk));
  return [=, plane = plane_](const U32& column) {
    return line.at((first_column + column) / plane.columns, info(plane.element).block_bytes);
  };
}

U32 PlaneStream::first_scale_row(const U32& band) const {
  return matrix_ * lines_.per_matrix + blocks_before(band, band_rows_, plane_.rows);
}

U32 PlaneStream::bytes_before(const U32& chunk) const {
  return blocks_before(chunk, chunk_columns_, plane_.columns) * info(plane_.element).block_bytes;
}

U64 PlaneStream::offset_in_plane(const U32& scale_row, const U32& chunk) const {
  return mul_wide(scale_row, lines_.pitch) + widen(bytes_before(chunk));
}

}  // namespace ptxgen::emitters
