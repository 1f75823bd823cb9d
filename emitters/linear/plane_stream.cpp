#include "emitters/linear/plane_stream.hpp"

#include <bit>
#include <numeric>

namespace ptxgen::emitters {
namespace {

using namespace dsl;
using tile::ceil_div;

using tile::kPieceBytes;

bool nested(int size, std::int64_t block) { return size % block == 0 || block % size == 0; }

/// The most blocks of `block` that a run of `size` touches, if it starts at a multiple of its size.
int blocks_touched(int size, std::int64_t block) {
  return static_cast<int>(ceil_div<std::int64_t>(size, block)) + (nested(size, block) ? 0 : 1);
}

/// index * size / block, in a form that keeps what is known of its alignment.
U32 blocks_before(const U32& index, int size, std::int64_t block) {
  return size % block == 0 ? index * (size / block) : index * size / block;
}

/// The plane's value, along one axis, for the weight that is `offset` into tile `index`: counted from the tile's first.
U32 block_in_tile(const U32& index, int size, std::int64_t block, const U32& offset) {
  return ((nested(size, block) ? 0 : index * size % block) + offset) / block;
}

tile::StagedRows staged_lines(const LinearProblem& problem, const model::Plane& plane, int band_rows,
                              int chunk_columns) {
  const bool by_k = plane.major == model::Major::K;
  const int size = info(plane.element).block_bytes, along = by_k ? band_rows : chunk_columns;
  const std::int64_t block = by_k ? plane.rows : plane.columns;
  const Extent extent = by_k ? problem.n : problem.k;
  const int bytes = blocks_touched(along, block) * size;
  const std::int64_t pitch = extent.ranged ? size : ceil_div(extent.max, block) * size;
  const int line_bytes = tile::skewed_bytes(bytes, std::gcd(pitch, along % block == 0 ? bytes : size));
  return {by_k ? blocks_touched(chunk_columns, plane.columns) : blocks_touched(band_rows, plane.rows), 1, line_bytes,
          line_bytes};
}

}  // namespace

std::vector<StreamedPlane> streamed_planes(const LinearProblem& problem, int band_rows, int chunk_columns,
                                           int strip_columns) {
  std::vector<StreamedPlane> all;
  for (const model::Plane& plane : problem.weight.planes()) {
    const bool is_codes = plane.role == model::PlaneRole::Codes;
    if (plane.role == model::PlaneRole::TensorScale || (is_codes && !streams_codes(problem.weight))) continue;
    tile::StagedRows lines = staged_lines(problem, plane, band_rows, chunk_columns);
    if (is_codes) {
      const int strip = ceil_div(strip_columns, static_cast<int>(plane.columns)), bytes = strip * lines.row_bytes;
      lines = {lines.rows() / strip, strip, lines.row_bytes,
               bytes % 128 == 64 ? bytes : tile::conflict_free_pitch(bytes, 2 * kPieceBytes)};
    }
    all.push_back({plane, band_rows, chunk_columns, lines});
  }
  return all;
}

PlaneStream::PlaneStream(const LinearOperands& operands, const StreamedPlane& staged, const Ptr& memory,
                         const WeightChoice& weights, const U32& band, const U32& chunk)
    : staged_(staged), memory_(memory), lines_(operands.lines(staged.plane, weights)), band_(band), chunk_(chunk) {}

// Scales and zeros are few. Codes are shared out among the producers, a few copies' worth at a time.
void PlaneStream::copy(const tile::Stage& stage, const U32& producer) const {
  const tile::StagedRows& lines = staged_.lines;
  if (staged_.plane.role != model::PlaneRole::Codes) {
    const int owner = staged_.plane.role == model::PlaneRole::Zeros ? stage.shape().producers - 1 : 0;
    return stage.kernel().when(producer == owner, [&] { copy_lines(stage, 0, lines); });
  }
  const unsigned wanted = std::max(4 * kWarpSize * kPieceBytes / (lines.strip_rows * lines.row_bytes), 1);
  const int strips = std::gcd(lines.strips, static_cast<int>(std::bit_floor(wanted)));
  stage.kernel().loop("strips", {producer * strips, lines.strips, stage.shape().producers * strips},
                      [&](const U32& first) { copy_lines(stage, first, lines.part(lines.strips / strips)); });
}

void PlaneStream::copy_lines(const tile::Stage& stage, const U32& first_strip, const tile::StagedRows& lines) const {
  gather_pieces(stage, memory_.at(first_strip, lines.strip_pitch), lines, [&](const U32& line, const U32& offset) {
    return piece_at(first_strip * lines.strip_rows + line, offset);
  });
}

tile::LaneCopies PlaneStream::copies(const U32& thread, int threads) const {
  tile::LaneCopies all;
  for (const tile::TilePiece& own : tile::deal_pieces(staged_.lines.rows(), staged_.lines.row_bytes, thread, threads)) {
    all.emplace_back([*this, own] {
      const tile::Piece piece = piece_at(own.row, own.offset);
      return tile::LaneCopy{memory_ + staged_.lines.layout()(own.row) + own.offset, piece.from, kPieceBytes,
                            piece.valid_bytes, own.exists};
    });
  }
  return all;
}

tile::Piece PlaneStream::piece_at(const U32& line, const U32& offset) const {
  const Ptr plane = lines_.first;
  const U64 plane_bytes = mul_wide(lines_.count, lines_.pitch);
  const U64 piece = offset_in_plane(line) / kPieceBytes * kPieceBytes + widen(offset);
  if ((piece + kPieceBytes <= plane_bytes).is(1)) return {plane + piece};
  const Ptr from = plane + select(piece < plane_bytes, piece, 0);
  if ((plane_bytes % kPieceBytes).is(0)) return {from, select(piece < plane_bytes, U32{kPieceBytes}, 0)};
  return {from, narrow(min(saturating_sub(plane_bytes, piece), kPieceBytes))};
}

PlaneRow PlaneStream::row(const U32& row, const U32& first_column) const {
  const model::Plane& plane = staged_.plane;
  const int size = info(plane.element).block_bytes;
  const U32 down = block_in_tile(band_, staged_.band_rows, plane.rows, row);
  const auto line_at = [*this](const U32& line) {
    return memory_ + staged_.lines.layout()(line) + narrow(offset_in_plane(line)) % kPieceBytes;
  };
  const auto across = [*this, first_column](const U32& column) {
    return block_in_tile(chunk_, staged_.chunk_columns, staged_.plane.columns, first_column + column);
  };
  if (plane.major == model::Major::K) return [=](const U32& column) { return line_at(across(column)).at(down, size); };
  return [=, line = line_at(down)](const U32& column) { return line.at(across(column), size); };
}

U64 PlaneStream::offset_in_plane(const U32& line) const {
  const model::Plane& plane = staged_.plane;
  U32 first_line = blocks_before(band_, staged_.band_rows, plane.rows);
  U32 along = blocks_before(chunk_, staged_.chunk_columns, plane.columns);
  if (plane.major == model::Major::K) std::swap(first_line, along);
  return mul_wide(lines_.own(first_line + line), lines_.pitch) + mul_wide(along, U32{info(plane.element).block_bytes});
}

}  // namespace ptxgen::emitters
