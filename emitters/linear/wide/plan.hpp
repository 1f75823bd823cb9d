// Where the wide kernel and the steps around it find their matrices: among the operands, or in the workspace.
#pragma once

#include "emitters/kit/job.hpp"
#include "emitters/linear/wide/expert_lists.hpp"
#include "emitters/linear/wide/schedule.hpp"
#include "ir/tile/accumulator.hpp"

namespace ptxgen::emitters {

/// A matrix of bytes, as a launch finds it. Those of a stack lie below one another.
struct MatrixPlace {
  model::Argument place;
  model::Expr rows, row_bytes, pitch;

  /// With groups, the rows of a token's slots follow each other, `slot_rows` for each, and a box holds those of one
  /// slot.
  std::int64_t slots = 1;
  int slot_rows = 1;

  model::TensorMap map(const tile::TileShape& box) const {
    return map(box.rows, box.row_bytes, box.swizzled() ? tile::kSwizzleBytes : 0);
  }
  model::TensorMap map(int box_rows, int box_bytes, int swizzle) const;

  /// The coordinates of a box of that map. `row` counts within the slot.
  std::vector<dsl::U32> corner(const dsl::U32& byte, const dsl::U32& slot, const dsl::U32& row) const;
};

/// A consumer warp's sums, by row tile, or by branch if those are not paired. Rows and columns count within the block's
/// tile.
using TileSums = std::vector<tile::Accumulator>;
/// The values of all its tiles, one after another, and the reverse.
std::vector<dsl::Value> values_of(const TileSums& sums);
TileSums with_values(const TileSums& places, const std::vector<dsl::Value>& values);

/// Where a row of prepared x has its notes, in bytes. `Count` is an Expr or a dsl::U32.
///
///     | values | sums of codes | scales, or the row's unit |
template <class Count>
struct PreparedRow {
  PreparedRow(const WideRoute& route, const Count& columns)
      : sums(route.integers() ? columns : Count{(columns + 7) / 8 * 16}), scales(sums), pitch(sums) {
    constexpr int kLine = 128;
    if (route.summed_columns != 0) scales = sums + columns / route.summed_columns * (route.by_multiples ? 2 : 4);
    if (route.integers()) pitch = scales + columns / route.span_columns * 4;
    if (route.has_units) pitch = scales + 4;
    pitch = (pitch + (kLine - 1)) / kLine * kLine;
  }

  Count sums, scales, pitch;
};

/// One problem under one schedule.
struct WidePlan {
  WidePlan(const Job& job, const LinearProblem& problem, const WideSchedule& schedule);

  const model::Kernel& interface;
  const LinearProblem& problem;
  const WideSchedule& schedule;
  const ptx::Target& target;
  WideGeometry geometry;

  model::Expr x_tiles;  ///< At most.
  model::Expr tiles;    ///< At most, counting those of a cluster as one.
  int wave;             ///< How many of those the card that is planned for runs at once.

  /// The operands themselves, or prepared x in the workspace.
  MatrixPlace x, y;
  model::Argument part_sums;  ///< The slots of last_wave.hpp.
  std::optional<ExpertLists> lists;
  model::Expr workspace_bytes;

  /// The rows of codes that a branch's tensor map has.
  MatrixPlace weights(int branch) const;
  /// The kernel's view of the workspace. Behind its values, each row has the notes of `PreparedRow`.
  tile::Matrix prepared_x(EntryBuilder& k, const LinearOperands& operands) const;
  /// That, or x itself if it is not prepared.
  tile::Matrix x_matrix(EntryBuilder& k, const LinearOperands& operands) const;
  PreparedRow<dsl::U32> prepared_row(const LinearOperands& operands) const {
    return {geometry, prepared_columns(operands)};
  }
  /// The places in a block's tile of a consumer warp's sums, in `width` columns from `first_column` on.
  TileSums places(const dsl::U32& lane, const dsl::U32& warp, const dsl::U32& first_column, int width) const;

  /// Prepared x is padded with zeros to a multiple of this many columns.
  int prepared_multiple() const { return schedule.shuffled || schedule.integers ? kShuffledColumns : 1; }
  dsl::U32 prepared_columns(const LinearOperands& operands) const;
  /// Whether a column of prepared x is one of x, and not padding.
  dsl::Pred has_column(const LinearOperands& operands, const dsl::U32& column) const;
};

/// Where the unit of a row of x is.
inline dsl::Ptr unit_place(const WidePlan& plan, const LinearOperands& operands, const tile::Matrix& prepared,
                           const dsl::U32& row) {
  return prepared.first.at(row * plan.geometry.x_parts, prepared.pitch) + plan.prepared_row(operands).scales;
}
inline dsl::F32 load_unit(const WidePlan& plan, const LinearOperands& operands, const tile::Matrix& prepared,
                          const dsl::U32& row) {
  if (!plan.geometry.has_units) return 1.0F;
  return load_f32(unit_place(plan, operands, prepared, row));
}

}  // namespace ptxgen::emitters
