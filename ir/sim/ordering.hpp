// Happens-before within a cluster, by vector clocks. It follows from the kernel's synchronisation alone, so a race is
// found whichever way the simulator happened to interleave the warps.
#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "ir/sim/registers.hpp"

namespace ptxgen::sim {

/// A point in the life of an agent: a thread, a thread's stream of cp.async copies, an mbarrier, whose time is the
/// number of phases that it has completed, or a stream of wgmmas or tensor stores, whose time is the number of groups.
/// Time 0 precedes everything.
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

/// Warps and threads are numbered through the cluster, with each block rounded up to whole warps.
class Ordering {
 public:
  Ordering(int blocks, int block_warps);

  /// Starts a new cluster.
  void reset();

  int rank_of(int thread) const { return thread / block_threads_; }
  int within_block(int thread) const { return thread % block_threads_; }
  /// "thread 5", or in a cluster "thread 5 of rank 1".
  std::string describe(int thread) const;

  Event now(int thread) const { return {kFirstThread + thread, warps_[thread / kLanes].time}; }
  /// The landing of a cp.async that the thread issues now.
  Event copy_landing(int thread) const { return {first_copy_stream() + thread, warps_[thread / kLanes].copy_time}; }
  int add_agent() { return std::exchange(next_agent_, next_agent_ + 2); }

  /// Whether the event happens before what the thread does next.
  bool precedes(Event event, int thread) const {
    return clocks_[thread]->has_seen(event) || event.agent == kFirstThread + thread ||
           (event.agent == first_copy_stream() + thread && event.time <= copies_awaited_[thread]);
  }

  /// The same, with a proxy fence on the way.
  bool precedes_with_fence(Event event, int thread) const {
    return clocks_[thread]->has_seen({fenced_agent(event.agent), event.time});
  }

  /// Whether the thread knows that the loads which a warp issued at that time have returned.
  bool loads_have_returned(int warp, std::int32_t time, int thread) const {
    return warp == thread / kLanes ? time <= warps_[warp].loads_returned
                                   : clocks_[thread]->has_seen({first_load_stream() + warp, time});
  }
  /// Whether a barrier has since ordered all that the warp did at that time before all that it does now.
  bool warp_has_met_since(int warp, std::int32_t time) const { return time <= warps_[warp].last_met; }

  bool is_after_grid_wait(int thread) const { return clocks_[thread]->has_seen(kGridWait); }

  /// All that any thread of a block has seen.
  Clock seen_in_block(int rank);

  void release(int warp, LaneMask lanes, Clock& into);
  /// Publishes the lanes' cp.async copies and what the lanes have seen, but not their own loads and stores.
  void release_copies(int warp, LaneMask lanes, Clock& into);
  void acquire(int warp, LaneMask lanes, const Clock& from);
  /// Publishes only what the lanes have seen of others.
  void pass_on(int warp, LaneMask lanes, Clock& into);
  /// Orders the lanes with each other, and after an event that they wait for together.
  void meet(int warp, LaneMask lanes, Event awaited = {});
  void await(int warp, LaneMask lanes, Event event);
  void await_copies(int warp, LaneMask lanes);
  /// Closes a group of the lanes' copies, and waits for all but their latest `pending` groups.
  void commit_copies(int warp, LaneMask lanes);
  void await_copy_groups(int warp, LaneMask lanes, std::size_t pending);
  /// A proxy fence and a block's barrier wait for the warp's loads of shared memory. An mbarrier's arrival does not.
  void await_loads(int warp) { warps_[warp].loads_returned = warps_[warp].time++; }
  /// When all the warp's lanes last passed a barrier together.
  std::int32_t last_met(int warp) const { return warps_[warp].last_met; }
  /// Loads return in order, so using one's result waits for earlier ones too. ptxas may reorder loads between barriers,
  /// so that covers only those up to the `last_met` before it.
  void await_loads_up_to(int warp, std::int32_t time) {
    warps_[warp].loads_returned = std::max(warps_[warp].loads_returned, time);
  }
  void await_grid(int warp, LaneMask lanes) { await(warp, lanes, kGridWait); }
  void fence_proxy(int warp, LaneMask lanes);

 private:
  // The agents, in order: the grid wait, threads, their copy streams, the fenced pasts of both, warps' loads, and
  // added ones, each followed by its fenced past.
  static constexpr Event kGridWait{0, 1};
  static constexpr int kFirstThread = 1;
  int first_copy_stream() const { return kFirstThread + threads_; }
  int first_load_stream() const { return kFirstThread + 4 * threads_; }
  int first_added() const { return first_load_stream() + threads_ / kLanes; }
  int fenced_agent(int agent) const { return agent < first_added() ? agent + 2 * threads_ : agent + 1; }

  /// Lanes of a warp share their times, which advance whenever some of them publish.
  struct WarpTimes {
    std::int32_t time = 1;
    std::int32_t copy_time = 1;
    std::int32_t last_met = 0;
    std::int32_t loads_returned = 0;
  };

  /// Calls `visit(lanes, clock)` once for each distinct clock among the lanes.
  void for_each_clock(int warp, LaneMask lanes, const auto& visit);
  void assign(int warp, LaneMask lanes, Clock clock);

  int block_threads_;
  int threads_;
  int next_agent_ = 0;
  std::vector<WarpTimes> warps_;
  /// What each thread has seen of others. Lanes that synchronise together share one clock, which is updated once.
  std::vector<std::shared_ptr<const Clock>> clocks_;
  std::vector<std::int32_t> copies_awaited_;
  std::vector<std::vector<std::int32_t>> copy_groups_;  ///< By thread, when each that is pending was closed.
};

}  // namespace ptxgen::sim
