// Where the wide kernel and the steps around it find their matrices: among the operands, or in the workspace.
#pragma once

#include "emitters/kit/job.hpp"
#include "emitters/linear/wide/expert_lists.hpp"
#include "emitters/linear/wide/schedule.hpp"

namespace ptxgen::emitters {

/// A matrix of bytes, as a launch finds it. Those of a stack lie below one another.
struct MatrixPlace {
  model::Argument place;
  model::Expr rows, row_bytes, pitch;

  /// With groups, the rows of a token's slots follow each other, `slot_rows` for each, and a box holds those of one
  /// slot.
  std::int64_t slots = 1;
  int slot_rows = 1;

  model::TensorMap map(const tile::TileShape& box) const;

  /// The coordinates of a box of that map. `row` counts within the slot.
  std::vector<dsl::U32> corner(const dsl::U32& byte, const dsl::U32& slot, const dsl::U32& row) const;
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
  /// The operands themselves; or in the workspace, prepared x, and the f32 sums of each split below one another, in
  /// whole tiles of rows.
  MatrixPlace x, w, y;
  MatrixPlace w_gate;
  std::optional<ExpertLists> lists;
  model::Expr workspace_bytes;

  /// The kernel's view of the workspace's two matrices.
  tile::Matrix prepared_x(EntryBuilder& k, const LinearOperands& operands) const;
  tile::Matrix split_sums(EntryBuilder& k, const LinearOperands& operands) const;
  dsl::U32 rows_per_split(const LinearOperands& operands) const;

  /// Prepared x is padded with zeros to a multiple of this many columns.
  int prepared_multiple() const { return schedule.shuffled ? kShuffledColumns : 1; }
  dsl::U32 prepared_columns(const LinearOperands& operands) const;
};

}  // namespace ptxgen::emitters
