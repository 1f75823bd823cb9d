// The time of a wide schedule, by which one is chosen. tests/bench/fit.cpp fits its costs to sweeps.
#pragma once

#include <array>

#include "emitters/kit/card.hpp"
#include "emitters/linear/wide/schedule.hpp"

namespace ptxgen::emitters {

/// What the busiest multiprocessor does under a schedule, at the problem's largest sizes.
class WideWorkload {
 public:
  using Costs = WideCosts;

  WideWorkload(const LinearProblem& problem, const WideRoute& route, const WideSchedule& schedule, const Card& card);

  /// For one launch in a chain of them.
  double microseconds() const { return microseconds(card_->wide); }
  double microseconds(const Costs& costs) const;

 private:
  double x_stages_per_step() const;

  /// Of a step whose operands have come, with this many warpgroups on the multiprocessor.
  double multiply_time(const Costs& costs, double warpgroups) const;

  /// With this many blocks on the multiprocessor, and on the card.
  double step_time(const Costs& costs, double neighbours, double blocks) const;
  double store_time(const Costs& costs) const;
  /// Of the busiest multiprocessor.
  int usable_sms() const;
  double doubling(const Costs& costs) const;
  double work_time(const Costs& costs) const;

  const Card* card_;
  WideSchedule schedule_;
  WideGeometry geometry_;
  double effort_;      ///< Of decoding: instructions for a pair of weights.
  double mean_width_;  ///< Of the MMAs.
  bool routed_;
  bool from_memory_;    ///< Most weights are read once, so L2 does not have them.
  std::int64_t tasks_;  ///< That are not parts of the last wave.
  double steps_;        ///< Of a team in such a task.
  /// The shares of the last wave: how many there are, and for each its steps and parts.
  double shares_ = 0, share_steps_ = 0, share_parts_ = 0;
  double part_bytes_ = 0;  ///< Of all their sums.
  double reread_bytes_ = 0;
  double weight_bytes_, x_bytes_, output_bytes_, tile_bytes_;
};

}  // namespace ptxgen::emitters
