// The time of a skinny schedule, by which one is chosen. tests/bench/fit.cpp fits its costs to sweeps.
#pragma once

#include <array>

#include "emitters/matmul/skinny/schedule.hpp"

namespace ptxgen::emitters {

/// What the busiest block does under a schedule.
class SkinnyWorkload {
 public:
  /// Microseconds, and rates in bytes per microsecond. They are fitted to rank schedules, so only their ratios are to
  /// be taken at face value.
  enum Cost : std::uint8_t {
    // The producers' path
    kLaunch,
    kMemoryRate,
    kLinkRate,  ///< From L2 to one multiprocessor.
    kMemoryLatency,
    kFill,  ///< To start a stage, besides its copies.
    kBulkCopy,
    kWarpCopy,    ///< A piece for each lane.
    kXLinkShare,  ///< What a byte of x costs the link, beside a byte of weights.
    // The consumers' path
    kStart,
    kXLatency,
    kXDelayPerByteInFlight,
    kXDelayPerProducer,  ///< More producers keep the copies that are in flight nearer to their limit.
    kFirstXRate,         ///< For the first chunk, which every block asks for at the same moment.
    kQ8Scatter,          ///< How much dearer Q8_1's bytes are for being loaded in small pieces.
    kDecodeFp8,
    kDecodeFp4,
    kDecodeQ4K,
    kDecodeIntegers,
    kMultiply,  ///< For each column of MMAs and pass.
    kScale,     ///< For each accumulator that has scales of its own.
    kPrepare,   ///< For each column of MMAs, besides its runs.
    kPrepareBf16Run,
    kPrepareF32Run,
    kPrepareQ8Run,
    kStalls,          ///< The square of how many warps a scheduler needs to stay busy.
    kSchedulerShare,  ///< How far the busiest scheduler's load counts as the average one's.
    // Both
    kReduce,
    kReducePerSum,
    kWarp,
    kOverlapSaving,  ///< If the next launch fits beside this one.
    kOverlapSavingPerXRow,
    kClusterSum,
    kClusterStart,
    kShareAfterOverlap,  ///< What is left of the time to stream.
    kFirstIssueShare,    ///< The fewer the stages, the less hides the start of the first copies.
    kCostCount,
  };

  using Costs = std::array<double, kCostCount>;
  static const Costs kFitted;

  SkinnyWorkload(const LinearProblem& problem, const SkinnySchedule& schedule, const ptx::Target& target);

  /// For one launch in a chain of them.
  double microseconds(const Costs& costs = kFitted) const;

 private:
  double x_chunk_bytes(const Costs& costs) const;
  double tile_time(const Costs& costs) const;
  double crowding(const Costs& costs) const;
  double consumers_time(const Costs& costs, double reduce) const;
  double issue_time(const Costs& costs) const;
  double producers_time(const Costs& costs) const;

  SkinnySchedule schedule_;
  SkinnyGeometry geometry_;
  XEncoding x_;
  model::Element input_;
  Cost decode_;
  double decode_share_;  ///< Of that cost.
  bool routed_;
  double own_runs_, scaled_runs_;
  double bands_, panels_, x_loads_;  ///< Each plane's bands count.
  double all_weight_bytes_, block_weight_bytes_;
  bool overlaps_;
};

}  // namespace ptxgen::emitters
