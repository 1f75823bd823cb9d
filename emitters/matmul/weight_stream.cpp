#include "emitters/matmul/weight_stream.hpp"

namespace ptxgen::emitters {

using namespace dsl;
using tile::ceil_div;

namespace {

constexpr int kPiece = tile::Stage::kPieceBytes;

std::int64_t scale_row_bytes(const LinearProblem& problem) {
  return bytes_of(problem.weight.scales->element, ceil_div(problem.k.max, problem.weight.scales->columns));
}

}  // namespace

void WeightStream::copy(const tile::Stage& stage, const U32& producer, const U32& band, const U32& chunk) const {
  const tile::StagedRows mine = geometry_.codes.part(geometry_.ring.producers);
  const U32 first_row = band * geometry_.band_rows + producer * mine.rows();
  const std::int64_t pitch = bytes_of(info(problem_.weight.kind).codes, problem_.k.max);
  const bool whole_bands = problem_.n.max % geometry_.band_rows == 0;
  const U32 rows = whole_bands ? mine.rows() : min(saturating_sub(operands_.n, first_row), mine.rows());
  const tile::RowWindow window =
      tile::chunk_of_rows(operands_.weight_row(first_row).codes, pitch, rows, pitch, mine.row_bytes, chunk);
  copy_rows(stage, geometry_.codes_in_stage.in(stage.memory()).at(producer, mine.bytes()), mine, window);
  if (problem_.weight.scales) {
    const int part_bytes = geometry_.scales.part(geometry_.ring.producers).bytes();
    copy_scales(stage, geometry_.scales_in_stage.in(stage.memory()).at(producer, part_bytes), first_row, chunk);
  }
}

// Rows of scales are short and need not be aligned, which suits pieces and not bulk copies. Each row of weights gets
// its own copy of the aligned pieces that hold its scales.
void WeightStream::copy_scales(const tile::Stage& stage, const Ptr& to, const U32& first_row, const U32& chunk) const {
  const std::int64_t plane_bytes = ceil_div(problem_.n.max, problem_.weight.scales->rows) * scale_row_bytes(problem_);
  gather_pieces(stage, to, geometry_.scales.part(geometry_.ring.producers), [&](const U32& row, const U32& offset) {
    const U64 first = first_scale(first_row + row, chunk), piece = first / kPiece * kPiece + widen(offset);
    if ((piece + kPiece <= plane_bytes).is(1)) return tile::Piece{operands_.scales() + piece};
    const U32 valid_bytes = narrow(min(saturating_sub(U64{plane_bytes}, piece), kPiece));
    return tile::Piece{operands_.scales() + piece, valid_bytes, valid_bytes != 0};
  });
}

U32 WeightStream::scales_before(const U32& chunk) const {
  const model::ScalePlane& plane = *problem_.weight.scales;
  const bool whole = geometry_.chunk_columns % plane.columns == 0;
  const U32 scales =
      whole ? chunk * (geometry_.chunk_columns / plane.columns) : chunk * geometry_.chunk_columns / plane.columns;
  return scales * info(plane.element).block_bytes;
}

Value WeightStream::first_scale(const U32& row, const U32& chunk) const {
  return mul_wide(row / problem_.weight.scales->rows, U64{scale_row_bytes(problem_)}) + widen(scales_before(chunk));
}

WeightRow WeightStream::staged_row(const Ptr& stage, const U32& band, const U32& chunk, const U32& row,
                                   const U32& step) const {
  WeightRow staged{
      .codes = geometry_.codes_in_stage.in(stage) + geometry_.codes.layout()(row) + step * geometry_.step_bytes,
      .first_column = chunk * geometry_.chunk_columns + step * kStepColumns};
  if (problem_.weight.scales) {
    const U32 skew = narrow(first_scale(band * geometry_.band_rows + row, chunk)) % kPiece;
    staged.scales =
        geometry_.scales_in_stage.in(stage) + geometry_.scales.layout()(row) + (skew - scales_before(chunk));
  }
  return staged;
}

}  // namespace ptxgen::emitters
