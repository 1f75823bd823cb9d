#include "emitters/matmul/weight_stream.hpp"

namespace ptxgen::emitters {

using namespace dsl;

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
  if (!problem_.weight.scales) return;
  stage.kernel().when(producer == 0,
                      [&] { scales().copy(stage, geometry_.scales_in_stage.in(stage.memory()), band, chunk); });
}

WeightRow WeightStream::staged_row(const Ptr& stage, const U32& band, const U32& chunk, const U32& row,
                                   const U32& step) const {
  const U32 first_row = band * geometry_.band_rows,
            present = min(row, rows_below_n(first_row, geometry_.band_rows) - 1);
  WeightRow staged{
      .codes = geometry_.codes_in_stage.in(stage) + geometry_.codes.layout()(present) + step * geometry_.step_bytes,
      .first_column = chunk * geometry_.chunk_columns + step * kStepColumns};
  if (problem_.weight.scales) staged.scales = scales().row(geometry_.scales_in_stage.in(stage), band, chunk, present);
  return staged;
}

}  // namespace ptxgen::emitters
