#include "ir/sim/ordering.hpp"

#include <algorithm>

namespace ptxgen::sim {

void Clock::see(Event event) {
  if (has_seen(event)) return;
  if (event.agent >= std::ssize(times_)) times_.resize(event.agent + 1);
  times_[event.agent] = event.time;
}

void Clock::join(const Clock& other) {
  if (times_.size() < other.times_.size()) times_.resize(other.times_.size());
  std::transform(other.times_.begin(), other.times_.end(), times_.begin(), times_.begin(),
                 [](std::int32_t a, std::int32_t b) { return std::max(a, b); });
}

Ordering::Ordering(int blocks, int block_warps)
    : block_threads_{block_warps * kLanes}, threads_{blocks * block_threads_} {}

void Ordering::reset() {
  next_agent_ = first_added();
  warps_.assign(threads_ / kLanes, {});
  clocks_.assign(threads_, std::make_shared<const Clock>());
  copies_awaited_.assign(threads_, 0);
  copy_groups_.assign(threads_, {});
}

std::string Ordering::describe(int thread) const {
  const std::string text = "thread " + std::to_string(within_block(thread));
  return threads_ == block_threads_ ? text : text + " of rank " + std::to_string(rank_of(thread));
}

void Ordering::for_each_clock(int warp, LaneMask lanes, const auto& visit) {
  while (lanes != 0) {
    const Clock* clock = clocks_[warp * kLanes + first_lane(lanes)].get();
    LaneMask sharing = 0;
    for_each_lane(lanes,
                  [&](int lane) { sharing |= clocks_[warp * kLanes + lane].get() == clock ? kLaneBit[lane] : 0; });
    visit(sharing, *clock);
    lanes &= ~sharing;
  }
}

void Ordering::assign(int warp, LaneMask lanes, Clock clock) {
  const auto shared = std::make_shared<const Clock>(std::move(clock));
  for_each_lane(lanes, [&](int lane) { clocks_[warp * kLanes + lane] = shared; });
}

Clock Ordering::seen_in_block(int rank) {
  Clock seen;
  const int warps = block_threads_ / kLanes;
  for (int warp = 0; warp < warps; ++warp) release(rank * warps + warp, kAllLanes, seen);
  return seen;
}

void Ordering::pass_on(int warp, LaneMask lanes, Clock& into) {
  for_each_clock(warp, lanes, [&](LaneMask, const Clock& clock) { into.join(clock); });
}

void Ordering::release(int warp, LaneMask lanes, Clock& into) {
  pass_on(warp, lanes, into);
  for_each_lane(lanes, [&](int lane) {
    const int thread = warp * kLanes + lane;
    into.see(now(thread));
    into.see({first_copy_stream() + thread, copies_awaited_[thread]});
  });
  into.see({first_load_stream() + warp, warps_[warp].loads_returned});
  ++warps_[warp].time;
}

void Ordering::release_copies(int warp, LaneMask lanes, Clock& into) {
  pass_on(warp, lanes, into);
  for_each_lane(lanes, [&](int lane) { into.see(copy_landing(warp * kLanes + lane)); });
  ++warps_[warp].copy_time;
}

void Ordering::acquire(int warp, LaneMask lanes, const Clock& from) {
  for_each_clock(warp, lanes, [&](LaneMask sharing, Clock clock) {
    clock.join(from);
    assign(warp, sharing, std::move(clock));
  });
}

void Ordering::meet(int warp, LaneMask lanes, Event awaited) {
  if (lanes == kAllLanes) warps_[warp].last_met = warps_[warp].time;
  Clock together;
  release(warp, lanes, together);
  together.see(awaited);
  assign(warp, lanes, std::move(together));
}

void Ordering::await_copies(int warp, LaneMask lanes) {
  for_each_lane(lanes, [&](int lane) { copies_awaited_[warp * kLanes + lane] = warps_[warp].copy_time; });
  ++warps_[warp].copy_time;
}

void Ordering::commit_copies(int warp, LaneMask lanes) {
  for_each_lane(lanes, [&](int lane) { copy_groups_[warp * kLanes + lane].push_back(warps_[warp].copy_time); });
  ++warps_[warp].copy_time;
}

void Ordering::await_copy_groups(int warp, LaneMask lanes, std::size_t pending) {
  for_each_lane(lanes, [&](int lane) {
    const int thread = warp * kLanes + lane;
    for (auto& groups = copy_groups_[thread]; groups.size() > pending; groups.erase(groups.begin()))
      copies_awaited_[thread] = std::max(copies_awaited_[thread], groups.front());
  });
}

void Ordering::await(int warp, LaneMask lanes, Event event) {
  for_each_clock(warp, lanes, [&](LaneMask sharing, Clock clock) {
    clock.see(event);
    assign(warp, sharing, std::move(clock));
  });
}

// A fence covers the thread's own past and all that it has seen, so it may stand on either side of a barrier.
void Ordering::fence_proxy(int warp, LaneMask lanes) {
  for_each_clock(warp, lanes, [&](LaneMask sharing, Clock clock) {
    const int known = static_cast<int>(clock.times_.size());
    const auto fence = [&](int agent) { clock.see({fenced_agent(agent), clock.times_[agent]}); };
    for (int agent = kFirstThread; agent < std::min(fenced_agent(kFirstThread), known); ++agent) fence(agent);
    for (int agent = first_added(); agent < known; agent += 2) fence(agent);
    for_each_lane(sharing, [&](int lane) {
      const int thread = warp * kLanes + lane;
      clock.see({fenced_agent(now(thread).agent), now(thread).time});
      clock.see({fenced_agent(copy_landing(thread).agent), copies_awaited_[thread]});
    });
    assign(warp, sharing, std::move(clock));
  });
  await_loads(warp);
}

}  // namespace ptxgen::sim
