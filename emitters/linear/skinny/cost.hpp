// The time of a skinny schedule, by which one is chosen. tests/bench/fit.cpp fits its costs to sweeps.
#pragma once

#include <array>

#include "emitters/kit/card.hpp"
#include "emitters/linear/skinny/schedule.hpp"

namespace ptxgen::emitters {

/// What the busiest block does under a schedule.
class SkinnyWorkload {
 public:
  using Costs = SkinnyCosts;

  SkinnyWorkload(const LinearProblem& problem, const SkinnySchedule& schedule, const Card& card);

  /// For one launch in a chain of them.
  double microseconds() const { return microseconds(card_->skinny); }
  double microseconds(const Costs& costs) const;

 private:
  double x_chunk_bytes(const Costs& costs) const;
  double tile_time(const Costs& costs) const;
  double crowding(const Costs& costs) const;
  double consumers_time(const Costs& costs, double reduce) const;
  double issue_time(const Costs& costs) const;
  double producers_time(const Costs& costs) const;

  const Card* card_;
  SkinnySchedule schedule_;
  SkinnyGeometry geometry_;
  XEncoding x_;
  model::Element input_;
  double effort_;  ///< Of decoding.
  bool routed_, scale_per_half_;
  double own_runs_, scaled_runs_;
  double bands_, panels_, x_loads_;  ///< Each branch's bands count.
  double all_weight_bytes_, block_weight_bytes_;
  bool overlaps_;
};

}  // namespace ptxgen::emitters
