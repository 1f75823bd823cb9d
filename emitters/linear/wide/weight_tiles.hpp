// Both ends of the wide skeleton's ring of weights: what producers copy into a stage, and where consumers find it.
#pragma once

#include "emitters/linear/plane_stream.hpp"
#include "emitters/linear/wide/tasks.hpp"

namespace ptxgen::emitters {

using RowPair = std::array<WeightRow, 2>;  ///< A lane's rows quad and quad + 8.
using TileRows = std::vector<RowPair>;     ///< By row tile.

class WeightTiles {
 public:
  WeightTiles(EntryBuilder& k, const WidePlan& plan, const LinearOperands& operands);

  /// A producer warp starts fetching what its first copy needs.
  void warm_up() const;

  void copy(const tile::Stage& stage, const dsl::U32& producer, const WideTask& task, const dsl::U32& step) const;

  /// The same for a thread of a pipeline.
  tile::LaneCopies copies(const dsl::Ptr& stage, const WideTask& task, const dsl::U32& step) const;

  /// For weights that are multiplied as they are stored. The branches lie one below the other.
  tile::SharedTile staged(const dsl::Ptr& stage) const {
    return {stage,
            {geometry_.branches * geometry_.w_tile.rows, tile::kSwizzleBytes, tile::kSwizzleBytes},
            info(info(plan_.problem.weight.kind).codes).block_bytes};
  }

  /// Row `row` of the 16 that begin at row `first_row` of a branch's tile.
  WeightRow row(const dsl::Ptr& stage, const WideTask& task, const dsl::U32& step, int branch,
                const dsl::U32& first_row, const dsl::U32& row) const;

  /// Those that a lane's sums belong to.
  TileRows rows(const dsl::Ptr& stage, const WideTask& task, const dsl::U32& step, const TileSums& places) const;

 private:
  tile::Matrix codes(const WideTask& task, int branch) const;
  PlaneStream stream(const StreamedPlane& plane, const dsl::Ptr& stage, const WideTask& task, const dsl::U32& step,
                     int branch) const;

  dsl::Kernel& k_;
  const WidePlan& plan_;
  const WideGeometry& geometry_;
  const LinearOperands& operands_;
  std::vector<dsl::U64> maps_;  ///< By branch, if the ring takes tensor copies.
};

}  // namespace ptxgen::emitters
