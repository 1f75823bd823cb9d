#pragma once

#include <algorithm>
#include <vector>

#include "ir/sim/fault.hpp"
#include "ir/sim/ordering.hpp"

namespace ptxgen::sim {

/// `barrier.cluster`. A round ends when every warp of the cluster has arrived or exited.
class ClusterBarrier {
 public:
  void reset(int warps) {
    warps_.assign(warps, State::Away);
    arrivals_ = {};
  }

  /// Arriving threads release into this before they arrive.
  Clock& arrivals() { return arrivals_; }
  const Clock& published() const { return published_; }

  void arrive(int warp) {
    if (warps_[warp] != State::Away)
      fail(Check::Cluster, "arrives at the cluster's barrier twice with no wait between");
    warps_[warp] = State::Arrived;
    end_round_if_complete();
  }

  void exit(int warp) {
    warps_[warp] = State::Exited;
    end_round_if_complete();
  }

  /// Ends the warp's wait, if its round is over.
  bool try_wait(int warp) {
    if (warps_[warp] == State::Away) fail(Check::Cluster, "waits at the cluster's barrier without having arrived");
    if (warps_[warp] == State::Arrived) return false;
    warps_[warp] = State::Away;
    return true;
  }

 private:
  enum class State : std::uint8_t { Away, Arrived, MayLeave, Exited };

  void end_round_if_complete() {
    const auto is_missing = [](State state) { return state == State::Away || state == State::MayLeave; };
    if (std::ranges::any_of(warps_, is_missing)) return;
    std::ranges::replace(warps_, State::Arrived, State::MayLeave);
    published_ = arrivals_;
  }

  std::vector<State> warps_;
  Clock arrivals_;
  Clock published_;
};

}  // namespace ptxgen::sim
