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
  if (!streams_codes(problem_.weight)) copy_code_rows(stage, producer, at);
  for (const StreamedPlane& plane : geometry_.planes) stream(plane, stage.memory(), at).copy(stage, producer);
}

void WeightStream::prefetch_tile(const Tile& at, const U32& thread) const {
  if (streams_codes(problem_.weight)) return;
  const int lines = tile::ceil_div(geometry_.chunk_bytes, kPrefetchBytes);
  const U32 row = thread / lines;
  prefetch(source(at, row) + thread % lines * kPrefetchBytes,
           row < rows_below_n(at.band * geometry_.band_rows, geometry_.band_rows));
}

void WeightStream::copy_code_rows(const tile::Stage& stage, const U32& producer, const Tile& at) const {
  const tile::StagedRows mine = geometry_.codes.part(geometry_.ring.producers);
  const std::int64_t pitch = bytes_of(info(problem_.weight.kind).codes, problem_.k.max), bytes = geometry_.chunk_bytes;
  const tile::RowWindow window{
      .first = source(at, producer * mine.rows()),
      .pitch = pitch * problem_.row_step(),
      .rows = rows_below_n(at.band * geometry_.band_rows + producer * mine.rows(), mine.rows()),
      .row_bytes = select(at.chunk < pitch / bytes, bytes, pitch % bytes)};
  copy_rows(stage, stage.memory().at(producer, mine.bytes()), mine, window);
}

WeightRow WeightStream::staged_row(const Ptr& stage, const Tile& at, const U32& row, const U32& step) const {
  const U32 present = min(row, rows_below_n(at.band * geometry_.band_rows, geometry_.band_rows) - 1);
  WeightRow staged{.first_column = at.chunk * geometry_.chunk_columns + step * kStepColumns, .place = present % 8};
  if (!streams_codes(problem_.weight)) {
    staged.codes =
        stage + (geometry_.codes.layout()(present) + tile::skew_of(source(at, present)) + step * geometry_.step_bytes);
  }
  for (const StreamedPlane& plane : geometry_.planes)
    staged.of(plane.plane.role) = stream(plane, stage, at).row(present, step * kStepColumns);
  return staged;
}

}  // namespace ptxgen::emitters
