#pragma once

#include "emitters/linear/wide/product.hpp"
#include "ir/tile/cluster_sum.hpp"
#include "ir/tile/tile_store.hpp"

namespace ptxgen::emitters {

/// Stores a tile's sums to y, or those of a split to the workspace. Unless the schedule is swapped, a row of
/// the sums is a column of y.
class WideEpilogue {
 public:
  WideEpilogue(EntryBuilder& k, const WidePlan& plan, const LinearOperands& operands, const WideTasks& tasks);

  /// Before the cluster's first barrier.
  void set_up();

  void store(const WideTask& task, const dsl::U32& warp, TileSums sums) const;

  /// Before a consumer warp ends.
  void finish(const dsl::U32& warp) const;

 private:
  struct Place {
    dsl::U32 row, column;
  };

  /// From a place among the sums to one in y.
  Place in_y(const dsl::U32& row, const dsl::U32& column) const {
    return plan_.schedule.swapped ? Place{row, column} : Place{column, row};
  }

  /// What is stored, by row tile: the parts of x added, and the stages run.
  TileSums results(const WideTask& task, const TileSums& sums) const;
  /// The high and the low part of a row of x are neighbouring columns.
  tile::Accumulator add_parts(const tile::Accumulator& sums) const;
  void add_and_store(const WideTask& task, const dsl::U32& warp, const TileSums& sums) const;
  void store_from_lanes(const WideTask& task, const TileSums& sums) const;

  /// Each warpgroup transposes its sums into boxes of shared memory, which are copied out while it goes on.
  tile::TileStore tile_store(const dsl::U32& warp) const;
  void store_in_boxes(const WideTask& task, const dsl::U32& warp, const TileSums& sums) const;
  void fill_boxes(const dsl::Ptr& boxes, const dsl::U32& warp, const TileSums& sums, int first_row) const;
  /// With no tensor map, the warpgroup's lanes send each row of its boxes to its own place.
  void scatter_boxes(const WideTask& task, const dsl::Ptr& boxes, const dsl::U32& warp, int first_row,
                     const dsl::U32& first_byte) const;

  /// The row of the destination at which the task's split begins.
  dsl::U32 split_row(const WideTask& task) const {
    return plan_.schedule.splits_in_workspace() ? task.split * plan_.rows_per_split(operands_) : 0;
  }

  dsl::Kernel& k_;
  const WidePlan& plan_;
  const WideGeometry& geometry_;
  const LinearOperands& operands_;
  const WideTasks& tasks_;
  std::optional<tile::ClusterSum> cluster_sum_;
  std::optional<dsl::U64> map_;
  tile::Matrix matrix_;  ///< If there is no map.
};

}  // namespace ptxgen::emitters
