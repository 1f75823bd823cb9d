#include "emitters/linear/wide/pipelined/x_feed.hpp"

namespace ptxgen::emitters {

using namespace dsl;
using tile::kPieceBytes;
using tile::kSwizzleBytes;
using tile::LaneCopy;

constexpr int kFloatBytes = 4, kHalfSumsBytes = 32;

XFeed::XFeed(Kernel& k, const WidePlan& plan, const LinearOperands& operands, const WideTasks& tasks,
             const WideTask& task, const tile::Matrix& x)
    : k_(k),
      plan_(plan),
      geometry_(plan.geometry),
      operands_(operands),
      tasks_(tasks),
      task_(task),
      x_(x),
      values_(deal(kSwizzleBytes, kPieceBytes)) {
  const auto deal_floats = [&](int columns) {
    return deal(geometry_.step_columns / columns * kFloatBytes, kFloatBytes);
  };
  if (geometry_.scales_sums) scales_ = deal_floats(geometry_.span_columns);
  if (geometry_.summed_columns != 0)
    sums_ = geometry_.by_multiples ? deal(kHalfSumsBytes, kPieceBytes) : deal_floats(geometry_.summed_columns);
}

std::vector<XFeed::Sourced> XFeed::deal(int row_bytes, int piece_bytes) const {
  const int parts = geometry_.x_parts;
  std::vector<Sourced> all;
  for (const tile::TilePiece& piece :
       tile::deal_pieces(geometry_.x_box.rows, row_bytes, k_.thread(), k_.threads(), piece_bytes))
    all.push_back({piece, operands_.x_row_of(tasks_.y_row(task_, piece.row / parts)) * parts + piece.row % parts});
  return all;
}

tile::LaneCopies XFeed::copies(const Ptr& stage, const U32& step, int turn) const {
  const tile::TileShape& box = geometry_.x_box;
  const int step_boxes = geometry_.step_columns / geometry_.box_columns;
  tile::LaneCopies all;
  for (int i = 0; i < plan_.schedule.x_boxes; ++i) {
    const U32 first_byte = (step * step_boxes + turn * plan_.schedule.x_boxes + i) * kSwizzleBytes;
    const Ptr to = stage + i * box.bytes();
    for (const Sourced& piece : values_) {
      all.emplace_back([=, this]() -> LaneCopy {
        if (!geometry_.gathered) return piece_of_tile(piece, to, box, x_, task_.x_tile * box.rows, first_byte);
        // Rows that the tile lacks become zeros, which cost no traffic.
        const U32 column = first_byte + piece.offset;
        const Pred exists = tasks_.has_row(task_, piece.row / geometry_.x_parts);
        return {to + box.offset_of(piece.row, piece.offset), (x_.first + column).at(piece.source, x_.pitch),
                kPieceBytes, select(exists, tile::bytes_within(x_.row_bytes, column), 0), piece.exists};
      });
    }
  }
  return all;
}

tile::LaneCopies XFeed::note_copies(const Ptr& stage, const U32& step) const {
  const U32 first_column = step * geometry_.step_columns;
  const PreparedRow<U32> notes = plan_.prepared_row(operands_);
  const auto in_line = [=, this](const tile::Region& lines, const Sourced& piece, const Ptr& from) {
    const Ptr to =
        lines.in(stage).at(piece.offset / kFloatBytes, note_pitch(plan_.schedule)).at(piece.row, kFloatBytes);
    return LaneCopy{to, from, kFloatBytes, kFloatBytes, piece.exists};
  };
  const auto prepared = [=, this](const Sourced& piece, const U32& first, int columns, int bytes) {
    return x_.first.at(piece.source, x_.pitch) + (first + first_column / columns * bytes + piece.offset);
  };
  tile::LaneCopies all;
  for (const Sourced& piece : scales_) {
    all.emplace_back([=, this] {
      const int span = geometry_.span_columns;
      const U32 column = min(first_column + piece.offset / kFloatBytes * span, operands_.k - 1);
      return in_line(geometry_.x_scales_in_stage, piece,
                     geometry_.integers() ? prepared(piece, notes.scales, span, kFloatBytes)
                                          : operands_.x_scale(piece.source, column));
    });
  }
  for (const Sourced& piece : sums_) {
    all.emplace_back([=, this]() -> LaneCopy {
      const Ptr from = prepared(piece, notes.sums, geometry_.summed_columns, geometry_.by_multiples ? 2 : kFloatBytes);
      if (!geometry_.by_multiples) return in_line(geometry_.x_sums_in_stage, piece, from);
      return {half_sums(stage).at(piece.row, piece.offset / 2), from, kPieceBytes, kPieceBytes, piece.exists};
    });
  }
  return all;
}

tile::SharedTile XFeed::staged(const Ptr& stage) const {
  return {stage,
          {geometry_.x_box.rows, plan_.schedule.x_boxes * kSwizzleBytes, kSwizzleBytes},
          geometry_.has_byte_x() ? 1 : 2};
}

XFeed::NotePair XFeed::pair_in(const Ptr& lines, int line, const U32& row) const {
  const Words words = load_words(lines.at(row, kFloatBytes) + line * note_pitch(plan_.schedule), 2 * kFloatBytes);
  return {words[0].reinterpret(Type::F32), words[1].reinterpret(Type::F32)};
}

XFeed::NotePair XFeed::scales(const Ptr& stage, int span, const U32& row) const {
  return geometry_.scales_sums ? pair_in(geometry_.x_scales_in_stage.in(stage), span, row) : NotePair{1.0F, 1.0F};
}

XFeed::NotePair XFeed::sums(const Ptr& stage, int column, const U32& row) const {
  return pair_in(geometry_.x_sums_in_stage.in(stage), column / geometry_.summed_columns, row);
}

tile::SharedTile XFeed::half_sums(const Ptr& stage) const {
  return {geometry_.x_sums_in_stage.in(stage), {geometry_.x_box.rows, kHalfSumsBytes, kHalfSumsBytes}};
}

F32 XFeed::unit(const U32& row) const {
  return load_unit(plan_, operands_, x_, operands_.x_row_of(tasks_.y_row(task_, row / geometry_.x_parts)));
}

}  // namespace ptxgen::emitters
