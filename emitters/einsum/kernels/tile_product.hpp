// A consumer warp's part of a tile: it multiplies the stages of a ring or a pipeline, with any atom.
#pragma once

#include "emitters/einsum/kernels/box_copies.hpp"
#include "ir/tile/product.hpp"
#include "ir/tile/running_sums.hpp"
#include "ptxgen/tile/pipeline.hpp"

namespace ptxgen::emitters {

class TileProduct {
 public:
  TileProduct(dsl::Kernel& k, const ContractionSchedule& schedule, const ContractionGeometry& geometry,
              const BoxCopies& a, const BoxCopies& b, const dsl::U32& warp);

  tile::Accumulator multiply(const tile::Ring& ring, const dsl::Range& steps) const;
  tile::Accumulator multiply(tile::Pipeline& pipeline, const dsl::Range& steps) const;

 private:
  using RunningSums = tile::RunningSums<dsl::Value>;
  using Matrix = tile::SharedTile;
  using Sums = tile::Accumulator;

  Sums in_runs(const dsl::Range& steps,
               const std::function<void(const dsl::Range& run, const RunningSums&)>& add) const;
  void by_warpgroups(const tile::Ring& ring, const dsl::Range& steps, const RunningSums& sums) const;
  /// Adds a stage with any atom but `wgmma`. It calls `pause`, in which a pipeline copies, `pauses()` times.
  void add_stage(const dsl::Ptr& stage, const RunningSums& running, const dsl::Kernel::Body& pause) const;
  int pauses() const { return schedule_.atom == Atom::Warp ? volume(schedule_.depth) / tile::kMmaDepth : 1; }
  void by_warps(const dsl::Ptr& stage, Sums& sums, const dsl::Kernel::Body& pause) const;
  void by_doubles(const dsl::Ptr& stage, const dsl::U32& depth, Sums& sums) const;
  void by_lanes(const dsl::Ptr& stage, const dsl::U32& depth, Sums& sums) const;

  /// By line, `count` values from `depth` on, in the type of the sums.
  std::vector<dsl::Value> load_lines(const BoxCopies& operand, const dsl::Ptr& stage,
                                     const std::vector<dsl::U32>& lines, const dsl::U32& depth, int count) const;

  dsl::Kernel& k_;
  const ContractionSchedule& schedule_;
  const ContractionGeometry& geometry_;
  const BoxCopies &a_, &b_;
  const dsl::U32 warp_;
  const dsl::Value zero_;
  const Sums places_;
};

}  // namespace ptxgen::emitters
