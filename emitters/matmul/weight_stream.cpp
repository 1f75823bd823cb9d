#include "emitters/matmul/weight_stream.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;
using tile::ceil_div;

constexpr int kPiece = tile::Stage::kPieceBytes;

std::int64_t scale_row_bytes(const LinearProblem& problem) {
  return bytes_of(problem.weight.scales->element, ceil_div(problem.k.max, problem.weight.scales->columns));
}

/// index * size / block, in a form that keeps what is known of its alignment.
U32 blocks_before(const U32& index, int size, std::int64_t block) {
  return size % block == 0 ? index * (size / block) : index * size / block;
}

}  // namespace

U32 WeightStream::rows_below_n(const U32& first, int rows) const {
  return problem_.n.max % geometry_.band_rows == 0 ? rows : min(saturating_sub(operands_.n, first), rows);
}

void WeightStream::copy(const tile::Stage& stage, const U32& producer, const U32& band, const U32& chunk) const {
  const tile::StagedRows mine = geometry_.codes.part(geometry_.ring.producers);
  const U32 first_row = band * geometry_.band_rows + producer * mine.rows();
  const std::int64_t pitch = bytes_of(info(problem_.weight.kind).codes, problem_.k.max);
  const tile::RowWindow window{
      .first = operands_.weight_row(first_row).codes.at(chunk, mine.row_bytes),
      .pitch = pitch,
      .rows = rows_below_n(first_row, mine.rows()),
      .row_bytes = select(chunk < pitch / mine.row_bytes, mine.row_bytes, pitch % mine.row_bytes)};
  copy_rows(stage, geometry_.codes_in_stage.in(stage.memory()).at(producer, mine.bytes()), mine, window);
  if (problem_.weight.scales) stage.kernel().when(producer == 0, [&] { copy_scales(stage, band, chunk); });
}

// Rows of scales are short and need not be aligned, which suits pieces and not bulk copies. Each is copied as the
// aligned pieces that hold it.
void WeightStream::copy_scales(const tile::Stage& stage, const U32& band, const U32& chunk) const {
  const std::int64_t plane_bytes = ceil_div(problem_.n.max, problem_.weight.scales->rows) * scale_row_bytes(problem_);
  gather_pieces(stage, geometry_.scales_in_stage.in(stage.memory()), geometry_.scales,
                [&](const U32& row, const U32& offset) {
                  const U64 piece = scale_offset(first_scale_row(band) + row, chunk) / kPiece * kPiece + widen(offset);
                  if ((piece + kPiece <= plane_bytes).is(1)) return tile::Piece{operands_.scales() + piece};
                  return tile::Piece{operands_.scales() + select(piece < plane_bytes, piece, 0),
                                     narrow(min(saturating_sub(U64{plane_bytes}, piece), kPiece))};
                });
}

U32 WeightStream::first_scale_row(const U32& band) const {
  return blocks_before(band, geometry_.band_rows, problem_.weight.scales->rows);
}

U32 WeightStream::scale_bytes_before(const U32& chunk) const {
  const model::ScalePlane& plane = *problem_.weight.scales;
  return blocks_before(chunk, geometry_.chunk_columns, plane.columns) * info(plane.element).block_bytes;
}

U64 WeightStream::scale_offset(const U32& scale_row, const U32& chunk) const {
  return mul_wide(scale_row, U64{scale_row_bytes(problem_)}) + widen(scale_bytes_before(chunk));
}

WeightRow WeightStream::staged_row(const Ptr& stage, const U32& band, const U32& chunk, const U32& row,
                                   const U32& step) const {
  const U32 first_row = band * geometry_.band_rows,
            present = min(row, rows_below_n(first_row, geometry_.band_rows) - 1);
  WeightRow staged{
      .codes = geometry_.codes_in_stage.in(stage) + geometry_.codes.layout()(present) + step * geometry_.step_bytes,
      .first_column = chunk * geometry_.chunk_columns + step * kStepColumns};
  if (const auto& plane = problem_.weight.scales) {
    const U32 rows_into_block =
        plane->rows % geometry_.band_rows == 0 || geometry_.band_rows % plane->rows == 0 ? 0 : first_row % plane->rows;
    const U32 scale_row = (rows_into_block + present) / plane->rows;
    const U32 skew = narrow(scale_offset(first_scale_row(band) + scale_row, chunk)) % kPiece;
    staged.scales =
        geometry_.scales_in_stage.in(stage) + geometry_.scales.layout()(scale_row) + (skew - scale_bytes_before(chunk));
  }
  return staged;
}

}  // namespace ptxgen::emitters
