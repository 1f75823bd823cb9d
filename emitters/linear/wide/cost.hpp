// The time of a wide schedule with wgmma, by which one is chosen. tests/bench/fit.cpp fits its costs to sweeps.
#pragma once

#include "emitters/linear/wide/work.hpp"

namespace ptxgen::emitters {

/// What the busiest multiprocessor does under a schedule, at the problem's largest sizes.
class WideWorkload : WideWork {
 public:
  using Costs = WideCosts;

  using WideWork::WideWork;

  /// For one launch in a chain of them.
  double microseconds() const { return microseconds(card_->wide); }
  double microseconds(const Costs& costs) const;

 private:
  /// Of a step whose operands have come, with this many warpgroups on the multiprocessor.
  double multiply_time(const Costs& costs, double warpgroups) const;

  /// With this many blocks on the multiprocessor, and on the card.
  double step_time(const Costs& costs, double neighbours, double blocks) const;
  double store_time(const Costs& costs) const;
  /// The multiprocessors that the schedule's clusters can occupy.
  int usable_sms() const;
  double doubling(const Costs& costs) const;
  /// Of the busiest multiprocessor.
  double work_time(const Costs& costs) const;
};

}  // namespace ptxgen::emitters
