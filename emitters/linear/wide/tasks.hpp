// How the wide skeleton deals out its tiles, and which rows of y a tile of x stands for.
#pragma once

#include "emitters/linear/wide/last_wave.hpp"
#include "emitters/linear/wide/plan.hpp"

namespace ptxgen::emitters {

/// A block's share of the work at one time.
struct WideTask {
  dsl::U32 matrix;
  dsl::Pred has_matrix = true;  ///< If not, the rows' ids are out of range, and there are no steps.
  dsl::U32 rows;                ///< Of y, that meet the matrix. `x_tile` counts among them.
  dsl::U32 first_in_order;      ///< With routing, where their list begins, or the one row if there are none.

  dsl::U32 w_tile, x_tile;
  dsl::Range steps;
  dsl::Pred is_part = false;  ///< Of a tile of the last wave.
  dsl::U32 slot;              ///< If so, where its sums go.
  dsl::U32 team;              ///< Of consumers, whose steps these are.
};

class WideTasks {
 public:
  WideTasks(EntryBuilder& k, const WidePlan& plan, const LinearOperands& operands);

  model::Expr blocks() const;

  /// Every role goes through the block's tasks in the same order. With routing, it must wait for the previous kernel.
  void for_each(const std::function<void(const WideTask&)>& body) const;

  /// For the last step: runs `body` if the last wave has a tile `index` that is cut, with its slots.
  void if_cut(const dsl::U32& index, const std::function<void(const WideTask&, const dsl::Range& slots)>& body) const;

  /// Whether the task's tile has a row `row`, and which row of y that is. Missing ones repeat the last.
  dsl::Pred has_row(const WideTask& task, const dsl::U32& row) const;
  dsl::U32 y_row(const WideTask& task, const dsl::U32& row) const;

 private:
  int cluster_rows() const { return plan_.geometry.w_tile.rows * plan_.schedule.cluster; }
  dsl::U32 count_tiles() const;
  dsl::U32 steps() const;
  /// With all its steps. `rank` counts within a cluster that shares x.
  WideTask task(dsl::U32 tile, const dsl::U32& rank) const;
  void for_own(const std::function<void(const WideTask&)>& body) const;
  void for_each_with_parts(const std::function<void(const WideTask&)>& body) const;
  LastWave<dsl::U32> last_wave() const;
  /// Runs `body` on a whole tile, or on the first or second part of a share of the last wave, if that has one.
  void with_task(const dsl::Pred& is_part, const dsl::U32& whole_tile, const dsl::U32& share, const dsl::U32& part,
                 const dsl::U32& rank, const std::function<void(const WideTask&)>& body) const;

  dsl::Kernel& k_;
  const WidePlan& plan_;
  const LinearOperands& operands_;
  std::optional<ExpertLists::View> lists_;
};

}  // namespace ptxgen::emitters
