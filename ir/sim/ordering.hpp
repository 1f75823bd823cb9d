// Happens-before within a block, by vector clocks. It follows from the kernel's synchronisation alone, so a race is
// found whichever way the simulator happened to interleave the warps.
#pragma once

#include <memory>
#include <vector>

#include "ir/sim/registers.hpp"

namespace ptxgen::sim {

/// A point in the life of an agent: a thread, a thread's stream of cp.async copies, or an mbarrier, whose time is the
/// number of phases that it has completed. Time 0 precedes everything.
struct Event {
  std::int32_t agent = 0;
  std::int32_t time = 0;
};

/// For each agent, the latest time that is known to have passed.
class Clock {
 public:
  bool has_seen(Event event) const {
    return event.time <= (event.agent < std::ssize(times_) ? times_[event.agent] : 0);
  }
  void see(Event event);
  void join(const Clock& other);

 private:
  friend class Ordering;
  std::vector<std::int32_t> times_;
};

class Ordering {
 public:
  explicit Ordering(int threads);

  /// Starts a new block.
  void reset();

  Event now(int thread) const { return {kFirstThread + thread, warps_[thread / kLanes].time}; }
  /// The landing of a cp.async that the thread issues now.
  Event copy_landing(int thread) const { return {first_copy_stream() + thread, warps_[thread / kLanes].copy_time}; }
  int add_agent() { return next_agent_++; }

  /// Whether the event happens before what the thread does next.
  bool precedes(Event event, int thread) const {
    return clocks_[thread]->has_seen(event) || event.agent == kFirstThread + thread ||
           (event.agent == first_copy_stream() + thread && event.time <= copies_awaited_[thread]);
  }

  /// The same for a thread's event, with a proxy fence on the way.
  bool precedes_with_fence(Event event, int thread) const {
    return clocks_[thread]->has_seen({fenced_agent(event.agent), event.time});
  }

  /// Whether a barrier has since ordered all that the warp did at that time before all that it does now.
  bool warp_has_met_since(int warp, std::int32_t time) const { return time <= warps_[warp].last_met; }

  bool is_after_grid_wait(int thread) const { return clocks_[thread]->has_seen(kGridWait); }

  /// All that any thread has seen.
  Clock seen_by_anyone();

  void release(int warp, LaneMask lanes, Clock& into);
  /// Publishes the lanes' cp.async copies and what the lanes have seen, but not their own loads and stores.
  void release_copies(int warp, LaneMask lanes, Clock& into);
  void acquire(int warp, LaneMask lanes, const Clock& from);
  /// Orders the lanes with each other.
  void meet(int warp, LaneMask lanes);
  void await_copies(int warp, LaneMask lanes);
  void await_grid(int warp, LaneMask lanes);
  void fence_proxy(int warp, LaneMask lanes);

 private:
  // The agents, in order: the grid wait, threads, their copy streams, their fenced pasts, and mbarriers.
  static constexpr Event kGridWait{0, 1};
  static constexpr int kFirstThread = 1;
  int first_copy_stream() const { return kFirstThread + threads_; }
  int fenced_agent(int thread_agent) const { return thread_agent + 2 * threads_; }

  /// Lanes of a warp share their times, which advance whenever some of them publish.
  struct WarpTimes {
    std::int32_t time = 1;
    std::int32_t copy_time = 1;
    std::int32_t last_met = 0;
  };

  /// Calls `visit(lanes, clock)` once for each distinct clock among the lanes.
  void for_each_clock(int warp, LaneMask lanes, const auto& visit);
  void assign(int warp, LaneMask lanes, Clock clock);

  int threads_;
  int next_agent_ = 0;
  std::vector<WarpTimes> warps_;
  /// What each thread has seen of others. Lanes that synchronise together share one clock, which is updated once.
  std::vector<std::shared_ptr<const Clock>> clocks_;
  std::vector<std::int32_t> copies_awaited_;
};

}  // namespace ptxgen::sim
