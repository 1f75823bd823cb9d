#pragma once

#include <algorithm>
#include <vector>

#include "ir/sim/registers.hpp"

namespace ptxgen::sim {

/// Where a warp's lanes are in the program. Those that are furthest behind run, and pick up the others on reaching
/// them. In structured code laid out in program order, that reconverges after every branch and loop.
class Paths {
 public:
  void start(LaneMask lanes) {
    running_ = {0, lanes};
    ahead_.clear();
    live_ = lanes;
  }

  std::uint32_t step() const { return running_.step; }
  LaneMask running() const { return running_.lanes; }
  /// The lanes that have not exited.
  LaneMask live() const { return live_; }

  void advance() {
    ++running_.step;
    if (!ahead_.empty() && ahead_.back().step == running_.step) running_.lanes |= take_nearest().lanes;
  }

  /// `lanes` go to `target`; the other running lanes go on.
  void branch(LaneMask lanes, std::uint32_t target) {
    park({target, lanes});
    park({running_.step + 1, running_.lanes & ~lanes});
    running_ = take_nearest();
  }

  void exit(LaneMask lanes) {
    live_ &= ~lanes;
    park({running_.step + 1, running_.lanes & ~lanes});
    if (live_ != 0) running_ = take_nearest();
  }

 private:
  struct Path {
    std::uint32_t step = 0;
    LaneMask lanes = 0;
  };

  void park(Path path) {
    if (path.lanes == 0) return;
    const auto place = std::ranges::find_if(ahead_, [&](const Path& other) { return other.step <= path.step; });
    if (place != ahead_.end() && place->step == path.step) {
      place->lanes |= path.lanes;
    } else {
      ahead_.insert(place, path);
    }
  }

  Path take_nearest() {
    const Path nearest = ahead_.back();
    ahead_.pop_back();
    return nearest;
  }

  Path running_;
  std::vector<Path> ahead_;  ///< The furthest first.
  LaneMask live_ = 0;
};

}  // namespace ptxgen::sim
