// How the wide skeleton deals out its tiles, and which rows of y a tile of x stands for.
#pragma once

#include "emitters/linear/wide/plan.hpp"

namespace ptxgen::emitters {

/// A block's share of the work at one time.
struct WideTask {
  dsl::U32 matrix;
  dsl::Pred has_matrix = true;  ///< If not, the rows' ids are out of range, and there are no steps.
  dsl::U32 rows;                ///< Of y, that meet the matrix. `x_tile` counts among them.
  dsl::U32 first_in_order;      ///< With routing, where their list begins.

  dsl::U32 w_tile, x_tile, split;
  dsl::Range steps;
  dsl::U32 team;  ///< Of consumers, whose steps these are.
};

class WideTasks {
 public:
  WideTasks(EntryBuilder& k, const WidePlan& plan, const LinearOperands& operands);

  model::Expr blocks() const;

  /// Every role goes through the block's tasks in the same order. With routing, it must wait for the previous kernel.
  void for_each(const std::function<void(const WideTask&)>& body) const;

  /// Whether the task's tile has a row `row`, and which row of y that is. Missing ones repeat the last.
  dsl::Pred has_row(const WideTask& task, const dsl::U32& row) const;
  dsl::U32 y_row(const WideTask& task, const dsl::U32& row) const;

 private:
  int cluster_rows() const { return plan_.geometry.w_tile.rows * plan_.schedule.cluster; }
  WideTask task(const dsl::U32& index) const;

  dsl::Kernel& k_;
  const WidePlan& plan_;
  const LinearOperands& operands_;
  std::optional<ExpertLists::View> lists_;
};

}  // namespace ptxgen::emitters
