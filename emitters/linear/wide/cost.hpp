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
  double task_time(const Costs& costs, double blocks) const;

  const Card* card_;
  WideSchedule schedule_;
  WideGeometry geometry_;
  double effort_;  ///< Of decoding.
  bool routed_;
  std::int64_t tasks_;
  double steps_;  ///< Of a team in a task.
  double weight_bytes_, x_bytes_, y_values_, output_bytes_;
};

}  // namespace ptxgen::emitters
