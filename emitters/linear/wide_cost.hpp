// The time of a wide schedule, by which one is chosen. tests/bench/fit.cpp fits its costs to sweeps.
#pragma once

#include <array>

#include "emitters/matmul/wide/schedule.hpp"

namespace ptxgen::emitters {

/// What the busiest multiprocessor does under a schedule, at the problem's largest sizes.
class WideWorkload {
 public:
  /// Microseconds, and rates in bytes per microsecond. A *unit* is 64 rows by 64 columns of weights.
  enum Cost : std::uint8_t {
    kLaunch,
    kFirstBytesRate,  ///< For a block's first stages, which nothing hides.
    kMemoryRate,
    kLinkRate,   ///< From L2 to one multiprocessor.
    kCacheRate,  ///< From L2 to all of them.
    kWeightLatency,
    kXLatency,
    kGatherLatency,  ///< What lanes add to that.
    kMultiply,       ///< A unit times one row of x.
    kMultiplyBytes,
    kMultiplyByWarps,
    kUnit,  ///< To start a unit's MMAs and wait for them.
    kDecodeFp8,
    kDecodeFp4,
    kDecodeShuffled,
    kDecodeQ4K,
    kInterference,  ///< How far instructions and MMAs fail to hide each other.
    kLoadPower,     ///< For a byte from L2, whose power the tensor cores lose.
    kGather,        ///< For a byte of x that lanes copy.
    kStage,         ///< For a consumer to take and free one.
    kOwnMultiply,   ///< How much of its own MMAs a group waits for.
    kStalls,        ///< How much longer a group's own instructions take than their issue.
    kPromote,       ///< For a row of x, to scale a span's sums and add them.
    kPromoteSwapped,
    kSpanLatency,
    kTask,
    kStoreFromLanes,  ///< For a byte.
    kStoreInBoxes,
    kStorePass,
    kCluster,
    kClusterSum,
    kExtraStep,  ///< To prepare x, or to add splits.
    kExtraStepRate,
    kOverlapSaving,  ///< If the next launch fits beside this one.
    kLead,
    kLeadSaving,          ///< Of the memory's time.
    kResidentsAfterStep,  ///< What two blocks on a multiprocessor lose behind a preparing step, as a share of the work.
    kCostCount,
  };
  using Costs = std::array<double, kCostCount>;
  static const Costs kFitted;

  WideWorkload(const LinearProblem& problem, const WideRoute& route, const WideSchedule& schedule);

  /// For one launch in a chain of them.
  double microseconds(const Costs& costs = kFitted) const;

 private:
  double x_stages_per_step() const;

  /// Of a step whose operands have come, with this many groups on the multiprocessor.
  double multiply_time(const Costs& costs, double groups) const;

  /// With this many blocks on the multiprocessor, and on the card.
  double step_time(const Costs& costs, double neighbours, double blocks) const;
  double task_time(const Costs& costs, double blocks) const;

  WideSchedule schedule_;
  WideGeometry geometry_;
  Cost decode_;
  double decode_share_;  ///< Of that cost.
  bool routed_;
  std::int64_t tasks_;
  double steps_;  ///< Of a team in a task.
  double weight_bytes_, x_bytes_, y_values_, output_bytes_;
};

}  // namespace ptxgen::emitters
