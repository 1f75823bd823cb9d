// Both ends of the wide skeleton's two rings: what producers copy into a stage, and where consumers find it.
#pragma once

#include "emitters/matmul/wide_workspace.hpp"

namespace ptxgen::emitters {

/// A block's share of the work at one time.
struct WideTask {
  dsl::U32 w_tile, x_tile, split;
  dsl::Range steps;
};

class WeightTiles {
 public:
  WeightTiles(EntryBuilder& k, const WidePlan& plan, const LinearOperands& operands);

  /// A producer warp starts fetching what its first copy needs.
  void warm_up() const;

  void copy(const tile::Stage& stage, const dsl::U32& producer, const WideTask& task, const dsl::U32& step) const;

  /// Row `row` of the 16 that begin at the tile's row `first_row`.
  WeightRow row(const dsl::Ptr& stage, const WideTask& task, const dsl::U32& step, const dsl::U32& first_row,
                const dsl::U32& row) const;

 private:
  dsl::Kernel& k_;
  const WidePlan& plan_;
  const LinearOperands& operands_;
  std::optional<dsl::U64> map_;
};

class XTiles {
 public:
  XTiles(EntryBuilder& k, const WidePlan& plan, const LinearOperands& operands);

  void warm_up() const;

  /// The stages that make a step.
  int parts() const;

  void copy(const tile::Stage& stage, const dsl::U32& producer, const WideTask& task, const dsl::U32& step,
            int part) const;

  /// With E4M3 x: the scales, for one span of the step, of a lane's columns of the sums.
  std::vector<dsl::F32> scales(const dsl::Ptr& stage, int span, const dsl::U32& member) const;

 private:
  void copy_scales(const tile::Stage& stage, const WideTask& task, const dsl::U32& step) const;

  /// From a row of the tile to the place of its scale. A lane's lie together, so that it loads four at once.
  tile::Layout scale_places() const;

  dsl::Kernel& k_;
  const WidePlan& plan_;
  const LinearOperands& operands_;
  std::optional<dsl::U64> map_;
  tile::Matrix matrix_;  ///< If there is no map.
};

}  // namespace ptxgen::emitters
