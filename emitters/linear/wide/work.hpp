#pragma once

#include "emitters/kit/card.hpp"
#include "emitters/linear/wide/schedule.hpp"

namespace ptxgen::emitters {

/// What there is to do under a wide schedule, at the problem's largest sizes. Both cost models start from it.
class WideWork {
 public:
  WideWork(const LinearProblem& problem, const WideRoute& route, const WideSchedule& schedule, const Card& card);

 protected:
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
