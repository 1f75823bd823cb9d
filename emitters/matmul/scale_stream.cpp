#include "emitters/matmul/scale_stream.hpp"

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

tile::StagedRows ScaleStream::staged(const LinearProblem& problem, int band_rows, int chunk_columns) {
  const model::ScalePlane& plane = *problem.weight.scales;
  const int size = info(plane.element).block_bytes, bytes = blocks_touched(chunk_columns, plane.columns) * size;
  const std::int64_t pitch = problem.k.ranged ? size : ceil_div(problem.k.max, plane.columns) * size;
  const int row_bytes = tile::skewed_bytes(bytes, std::gcd(pitch, chunk_columns % plane.columns == 0 ? bytes : size));
  return {blocks_touched(band_rows, plane.rows), 1, row_bytes, row_bytes};
}

void ScaleStream::copy(const tile::Stage& stage, const Ptr& to, const U32& band, const U32& chunk) const {
  const Ptr plane = operands_.scales(weights_.plane);
  const U64 plane_bytes = mul_wide(operands_.scale_rows() * matrices_, operands_.scale_pitch());
  gather_pieces(stage, to, staged_, [&](const U32& row, const U32& offset) {
    const U64 piece = offset_in_plane(first_scale_row(band) + row, chunk) / kPiece * kPiece + widen(offset);
    if ((piece + kPiece <= plane_bytes).is(1)) return tile::Piece{plane + piece};
    return tile::Piece{plane + select(piece < plane_bytes, piece, 0),
                       narrow(min(saturating_sub(plane_bytes, piece), kPiece))};
  });
}

Ptr ScaleStream::row(const Ptr& staged, const U32& band, const U32& chunk, const U32& row) const {
  const U32 rows_into_block = nested(band_rows_, plane_.rows) ? 0 : band * band_rows_ % plane_.rows;
  const U32 scale_row = (rows_into_block + row) / plane_.rows;
  const U32 skew = narrow(offset_in_plane(first_scale_row(band) + scale_row, chunk)) % kPiece;
  return staged + staged_.layout()(scale_row) + (skew - bytes_before(chunk));
}

U32 ScaleStream::first_scale_row(const U32& band) const {
  return weights_.matrix * operands_.scale_rows() + blocks_before(band, band_rows_, plane_.rows);
}

U32 ScaleStream::bytes_before(const U32& chunk) const {
  return blocks_before(chunk, chunk_columns_, plane_.columns) * info(plane_.element).block_bytes;
}

U64 ScaleStream::offset_in_plane(const U32& scale_row, const U32& chunk) const {
  return mul_wide(scale_row, operands_.scale_pitch()) + widen(bytes_before(chunk));
}

}  // namespace ptxgen::emitters
