#include <cstring>

#include "ir/sim/block.hpp"

namespace ptxgen::sim {

using ptx::Op;

Block::Turn Block::barrier(const Issue& issue) {
  Warp& warp = issue.warp;
  check_live_lanes(issue);
  const std::uint32_t number = issue.word(0, first_lane(issue.active));
  if (number >= barriers_.size())
    fail(Check::Bounds, "barriers are numbered 0 to {}, not {}", barriers_.size() - 1, number);
  for_each_lane(issue.active, [&](int lane) {
    if (issue.word(0, lane) != number) fail(Check::PartialWarp, "the lanes name different barriers");
  });
  const auto index = static_cast<int>(number);
  const std::uint32_t threads = issue.word(1, 0);
  Barrier& barrier = barriers_[index];
  if (barrier.arrived_threads != 0 && barrier.expected_threads != threads) {
    fail(Check::Deadlock, "expects {} threads at barrier {}, where others wait for {}", threads, index,
         barrier.expected_threads);
  }
  ordering_.await_loads(warp.index);
  ordering_.meet(warp.index, issue.active);
  ordering_.release(warp.index, issue.active, barrier.arrivals);
  barrier.expected_threads = threads;
  barrier.arrived_threads += kLanes;
  warp.barrier = index;
  cluster_.progressed = true;
  if (barrier.arrived_threads == threads) {
    for (Warp& held : warps_) {
      if (held.barrier != index) continue;
      ordering_.acquire(held.index, held.paths.live(), barrier.arrivals);
      held.barrier = kNoBarrier;
    }
    barrier = {};
  }
  return Turn::Ends;
}

Block::Turn Block::cluster_barrier(const Issue& issue) {
  check_live_lanes(issue);
  ClusterBarrier& barrier = cluster_.barrier;
  if (issue.form.op == Op::ClusterArrive) {
    ordering_.await_loads(issue.warp.index);
    ordering_.release(issue.warp.index, issue.active, barrier.arrivals());
    barrier.arrive(issue.warp.index);
  } else {
    if (!barrier.try_wait(issue.warp.index)) return Turn::Repeats;
    ordering_.acquire(issue.warp.index, issue.active, barrier.published());
  }
  cluster_.progressed = true;
  return Turn::Continues;
}

void Block::warp_barrier(const Issue& issue) {
  const LaneMask members = issue.word(0, 0) & issue.warp.paths.live();
  if (issue.active != members) {
    fail(Check::PartialWarp, "needs lanes {:#010x} of the warp, but lanes {:#010x} run it", members, issue.active);
  }
  ordering_.meet(issue.warp.index, issue.active);
}

void Block::initialise_mbarrier(const Issue& issue) {
  for_each_thread(issue.warp, issue.active, [&](int lane) {
    const std::uint32_t address = issue.shared_address(0, lane, Mbarrier::kBytes);
    const Event now = ordering_.now(site_.thread);
    shared_.write(site_, address, Mbarrier::kBytes, Writer::Mbarrier, now);
    mbarriers_.try_emplace(address, ordering_.add_agent(), issue.word(1, lane), now);
  });
}

void Block::fence_mbarrier_initialisation(const Issue& issue) {
  for_each_thread(issue.warp, issue.active, [&](int) {
    for (auto& [address, mbarrier] : mbarriers_) mbarrier.fence_initialisation(ordering_.now(site_.thread));
  });
}

Mbarrier& Block::mbarrier_at(std::uint32_t address) {
  const auto found = mbarriers_.find(address);
  if (found != mbarriers_.end()) return found->second;
  shared_.check_bounds(address, Mbarrier::kBytes);
  fail(Check::Mbarrier, "no mbarrier was initialised at shared offset {}", address - shared_.base());
}

void Block::check_initialised(const Mbarrier& mbarrier) const {
  if (!ordering_.precedes(mbarrier.initialised(), site_.thread)) {
    fail(Check::Mbarrier, "uses an mbarrier with no barrier after its initialisation");
  }
}

// Otherwise the thread could count towards either phase, or push a waiter two phases behind.
void Block::check_in_phase(const Mbarrier& mbarrier) const {
  check_initialised(mbarrier);
  if (const Event last = mbarrier.end_of_last_phase(); !ordering_.precedes(last, site_.thread)) {
    fail(Check::Mbarrier, "signals phase {} of an mbarrier without being ordered after a wait for phase {}", last.time,
         last.time - 1);
  }
}

/// Calls `visit(lanes, address)` once for each mbarrier that the active lanes name.
void Block::for_each_mbarrier(const Issue& issue, int argument, const auto& visit) {
  for (LaneMask rest = issue.active; rest != 0;) {
    const int leader = first_lane(rest);
    LaneMask lanes = 0;
    for_each_lane(rest, [&](int lane) {
      lanes |= issue.word(argument, lane) == issue.word(argument, leader) ? kLaneBit[lane] : 0;
    });
    site_.thread = issue.warp.index * kLanes + leader;
    visit(lanes, issue.shared_address(argument, leader, Mbarrier::kBytes));
    rest &= ~lanes;
  }
}

void Block::arrive(const Issue& issue) {
  const bool address_was_loaded = issue.arguments[0].index == issue.warp.loaded_register;
  if (address_was_loaded) ordering_.await_loads_up_to(issue.warp.index, issue.warp.met_before_load);
  for_each_mbarrier(issue, 0, [&](LaneMask lanes, std::uint32_t address) {
    Block& owner = issue.form.op == Op::MbarrierArriveInCluster ? block_at(address) : *this;
    Mbarrier& mbarrier = owner.mbarrier_at(address);
    if (&owner != this) {
      for_each_thread(issue.warp, lanes, [&](int) { owner.shared_.must_outlive(site_, ordering_.now(site_.thread)); });
    }
    if (issue.form.op == Op::CopyAsyncArrive) {
      ordering_.release_copies(issue.warp.index, lanes, mbarrier.arrivals());
    } else {
      ordering_.release(issue.warp.index, lanes, mbarrier.arrivals());
    }
    for_each_thread(issue.warp, lanes, [&](int lane) {
      check_in_phase(mbarrier);
      mbarrier.arrive(issue.form.op == Op::MbarrierArriveExpect ? issue.word(1, lane) : 0);
    });
  });
  cluster_.progressed = true;
}

void Block::store_to_block(const Issue& issue) {
  constexpr int kWords = 4;
  if (cluster_.blocks.size() == 1) fail(Check::Cluster, "st.async needs a cluster of more than one block");
  for_each_mbarrier(issue, 1 + kWords, [&](LaneMask lanes, std::uint32_t address) {
    Block& receiver = block_at(address);
    Mbarrier& mbarrier = receiver.mbarrier_at(address);
    ordering_.pass_on(issue.warp.index, lanes, mbarrier.arrivals());
    for_each_thread(issue.warp, lanes, [&](int lane) {
      std::array<std::uint32_t, kWords> words{};
      for (int i = 0; i < kWords; ++i) words[i] = issue.word(1 + i, lane);
      const std::uint32_t target = issue.shared_address(0, lane, sizeof words);
      if (rank_of_address(target) != rank_of_address(address)) {
        fail(Check::Cluster, "stores to the block of rank {}, but signals an mbarrier of rank {}",
             rank_of_address(target), receiver.rank_);
      }
      check_in_phase(mbarrier);
      std::memcpy(receiver.shared_.write(site_, target, sizeof words, Writer::AsyncStore, mbarrier.end_of_this_phase()),
                  words.data(), sizeof words);
      if (&receiver != this) mbarrier.note_remote_store();
      mbarrier.complete_bytes(sizeof words);
    });
  });
  cluster_.progressed = true;
}

Block::Turn Block::test_mbarrier(const Issue& issue) {
  LaneMask passed = 0;
  for_each_mbarrier(issue, 1, [&](LaneMask lanes, std::uint32_t address) {
    const Mbarrier& mbarrier = mbarrier_at(address);
    for_each_thread(issue.warp, lanes, [&](int lane) {
      check_initialised(mbarrier);
      if (mbarrier.has_passed(issue.word(2, lane))) passed |= kLaneBit[lane];
    });
    if ((lanes & passed) != 0 && mbarrier.published_remote_stores() && issue.form.op != Op::MbarrierTryWaitInCluster) {
      fail(Check::Cluster, "waits for another block's st.async, but acquires only at the scope of its own block");
    }
    ordering_.acquire(issue.warp.index, lanes & passed, mbarrier.published());
    if ((lanes & ~passed) != 0) issue.warp.awaited_address = address;
  });
  issue.warp.registers.write(issue.arguments[0], passed, issue.active);
  if (passed == issue.active) return Turn::Continues;
  site_.thread = issue.warp.index * kLanes + first_lane(issue.active & ~passed);
  return Turn::Ends;
}

}  // namespace ptxgen::sim
