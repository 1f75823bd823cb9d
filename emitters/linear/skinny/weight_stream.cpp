#include "emitters/linear/skinny/weight_stream.hpp"

namespace ptxgen::emitters {

using namespace dsl;

U32 WeightStream::rows_below_n(const U32& first, int rows) const {
  return problem_.n.max % geometry_.band_rows == 0 ? rows : min(saturating_sub(operands_.n, first), rows);
}

Ptr WeightStream::source(const Tile& at, const U32& row) const {
  return operands_.weight_row(at.weights, at.band * geometry_.band_rows + row)
      .codes.at(at.chunk, geometry_.chunk_bytes);
}

void WeightStream::copy(const tile::Stage& stage, const U32& producer, const Tile& at) const {
  const tile::StagedRows mine = geometry_.codes.part(geometry_.ring.producers);
  const std::int64_t pitch = bytes_of(info(problem_.weight.kind).codes, problem_.k.max), bytes = geometry_.chunk_bytes;
  const tile::RowWindow window{
      .first = source(at, producer * mine.rows()),
      .pitch = pitch,
      .rows = rows_below_n(at.band * geometry_.band_rows + producer * mine.rows(), mine.rows()),
      .row_bytes = select(at.chunk < pitch / bytes, bytes, pitch % bytes)};
  copy_rows(stage, geometry_.codes_in_stage.in(stage.memory()).at(producer, mine.bytes()), mine, window);
  if (!problem_.weight.scales) return;
  stage.kernel().when(producer == 0,
                      [&] { scales(at).copy(stage, geometry_.scales_in_stage.in(stage.memory()), at.band, at.chunk); });
}

WeightRow WeightStream::staged_row(const Ptr& stage, const Tile& at, const U32& row, const U32& step) const {
  const U32 present = min(row, rows_below_n(at.band * geometry_.band_rows, geometry_.band_rows) - 1);
  const U32 offset =
      geometry_.codes.layout()(present) + tile::skew_of(source(at, present)) + step * geometry_.step_bytes;
  WeightRow staged{.codes = geometry_.codes_in_stage.in(stage) + offset,
                   .first_column = at.chunk * geometry_.chunk_columns + step * kStepColumns};
  if (problem_.weight.scales)
    staged.scales =
        scales(at).row(geometry_.scales_in_stage.in(stage), at.band, at.chunk, present, staged.first_column);
  return staged;
}

}  // namespace ptxgen::emitters
