#pragma once

#include "emitters/linear/wide/part_sums.hpp"
#include "emitters/linear/wide/tasks.hpp"
#include "ir/tile/cluster_sum.hpp"
#include "ir/tile/tile_store.hpp"

namespace ptxgen::emitters {

/// Stores a tile's sums to y, or those of a part to the workspace. Unless the schedule is swapped, a row of
/// the sums is a column of y.
class WideEpilogue {
 public:
  WideEpilogue(dsl::Kernel& k, const WidePlan& plan, const LinearOperands& operands, const WideTasks& tasks);

  /// For `store`, before the cluster's first barrier.
  void set_up(EntryBuilder& k);

  void store(const WideTask& task, const dsl::U32& warp, TileSums sums) const;

  /// For sums that have been added up already, in any of the tile's columns.
  void store_totals(const WideTask& task, const TileSums& sums) const { store_from_lanes(task, results(task, sums)); }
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
  /// The sums that make one row tile of y, by branch.
  TileSums branches_of(const TileSums& sums, int row_tile) const;
  /// The high and the low part of a row of x are neighbouring columns.
  tile::Accumulator add_parts(const tile::Accumulator& sums) const;
  void add_and_store(const WideTask& task, const dsl::U32& warp, const TileSums& sums) const;
  void store_from_lanes(const WideTask& task, const TileSums& sums) const;

  tile::TileStore tile_store(const dsl::U32& warp) const;
  /// Each warpgroup transposes its sums into boxes of shared memory, which are copied out while it goes on.
  void store_in_boxes(const WideTask& task, const dsl::U32& warp, const TileSums& sums) const;
  void fill_boxes(const dsl::Ptr& boxes, const dsl::U32& warp, const TileSums& sums, int first_row) const;
  /// With no tensor map, the warpgroup's lanes send each row of its boxes to its own place. `y_rows` has those of
  /// all its rows, dealt out to lanes. `origin` has its first row in the tile, and its first byte in y.
  void scatter_boxes(const WideTask& task, const dsl::Words& y_rows, const dsl::Ptr& boxes, const dsl::U32& warp,
                     const Place& origin, int first_row) const;

  dsl::Kernel& k_;
  const WidePlan& plan_;
  const WideGeometry& geometry_;
  const LinearOperands& operands_;
  const WideTasks& tasks_;
  std::optional<tile::ClusterSum> cluster_sum_;
  std::optional<PartSums> part_sums_;
  std::optional<dsl::U64> map_;
};

}  // namespace ptxgen::emitters
