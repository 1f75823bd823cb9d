#include "ptxgen/tile/pipeline.hpp"

#include <algorithm>

#include "ptxgen/tile/shared.hpp"

namespace ptxgen::tile {

using namespace dsl;
using ptx::Op;

/// Of copies that pass through registers. More would hide more of memory's latency, and leave the sums too few.
constexpr std::size_t kMostLoadedWords = 24;

Pipeline::Pipeline(Kernel& k, std::vector<Feed> feeds, int turns_in_step)
    : k_(k), feeds_(std::move(feeds)), turns_(turns_in_step), turns_ahead_(feeds_.front().stages - 1) {}

// A feed that comes once in a step spreads its copies over this many turns. All of them then start no later than the
// copy that the step's first turn needs, so they add no wait.
int Pipeline::copying_turns(const Feed& feed) const {
  return std::clamp((feed.stages - 1) * turns_ - turns_ahead_, 1, turns_);
}

// In each turn, each feed closes one group.
int Pipeline::pending_groups(int turn) const {
  const auto feeds = static_cast<int>(feeds_.size());
  int least = INT32_MAX;
  for (int i = 0; i < feeds; ++i) {
    const Feed& feed = feeds_[i];
    const int turns_since = feed.each_turn ? feed.stages - 2 : (feed.stages - 1) * turns_ - copying_turns(feed);
    if (feed.each_turn || turn == 0) least = std::min(least, turns_since * feeds + feeds - 1 - i);
  }
  return least;
}

void Pipeline::enqueue(int turn, const std::function<Ptr(std::size_t, int)>& stage_of) {
  const int in_step = (turn % turns_ + turns_) % turns_;
  for (std::size_t i = 0; i < feeds_.size(); ++i) {
    const Feed& feed = feeds_[i];
    const int ahead = (feed.each_turn ? turn : (turn - in_step) / turns_) + feed.stages - 1;
    const int parts = feed.each_turn ? 1 : copying_turns(feed), part = feed.each_turn ? 0 : in_step;
    if (ahead >= 0 && part < parts) {
      const U32 step = step_ + (feed.each_turn ? ahead / turns_ : ahead);
      const Pred exists = step < end_;
      const LaneCopies all = exists.is(0) ? LaneCopies{}
                                          : feed.copies(stage_of(i, ahead), step.at_most(end_.facts().max - 1),
                                                        feed.each_turn ? ahead % turns_ : 0);
      for (std::size_t next = all.size() * part / parts; next < all.size() * (part + 1) / parts; ++next) {
        queue_.emplace_back([this, exists, describe = all[next]] {
          LaneCopy own = describe();
          own.wanted = own.wanted & exists;
          copy(own);
        });
      }
    }
    if (k_.has({Op::CopyAsyncCommit})) queue_.emplace_back([this] { k_.emit({Op::CopyAsyncCommit}); });
  }
}

void Pipeline::copy(const LaneCopy& own) {
  if (own.can_be_async(k_)) return own.start(k_);
  store_down_to(kMostLoadedWords - ceil_div(own.bytes, 4));
  loaded_.emplace_back(own, own.load());
}

void Pipeline::store_down_to(std::size_t words) {
  std::size_t held = 0;
  for (const auto& [own, loaded] : loaded_) held += loaded.size();
  for (; held > words; loaded_.pop_front()) {
    const auto& [own, loaded] = loaded_.front();
    own.store(loaded);
    held -= loaded.size();
  }
}

void Pipeline::copy_down_to(std::size_t left) {
  for (; queue_.size() > left; queue_.pop_front()) queue_.front()();
}

void Pipeline::end_turn() {
  copy_down_to(0);
  store_down_to(0);
}

void Pipeline::run(const Range& steps, const std::function<void(const U32&)>& body) {
  step_ = steps.begin;
  end_ = steps.end;
  int earliest = 0;
  for (const Feed& feed : feeds_) earliest = std::max(earliest, (feed.stages - 1) * (feed.each_turn ? 1 : turns_));
  for (int turn = -earliest; turn < 0; ++turn)
    enqueue(turn, [&](std::size_t feed, int ahead) { return feeds_[feed].memory + ahead * feeds_[feed].stage_bytes; });
  end_turn();

  offsets_.clear();
  while (offsets_.size() < feeds_.size()) offsets_.emplace_back(k_, 0);
  reading_ = filling_ = std::vector<Ptr>(feeds_.size());
  k_.loop("steps", steps, [&](const U32& step) {
    step_ = step;
    turn_ = 0;
    body(step);
    end_turn();
  });
  k_.block_barrier();
}

std::vector<Ptr> Pipeline::next_turn(int pauses) {
  end_turn();
  for (std::size_t i = 0; i < feeds_.size(); ++i) {
    const Feed& feed = feeds_[i];
    if (!feed.each_turn && turn_ != 0) continue;
    const int last = (feed.stages - 1) * feed.stage_bytes;
    U32 offset = turn_ % feed.stages * feed.stage_bytes;
    if (!feed.each_turn || turns_ % feed.stages != 0) {
      offset = offsets_[i].get().multiple_of(feed.stage_bytes).at_most(last);
      offsets_[i].set(select(offset == last, 0, offset + feed.stage_bytes));
    }
    reading_[i] = feed.memory + offset;
    filling_[i] = feed.memory + select(offset == 0, last, offset - feed.stage_bytes).multiple_of(feed.stage_bytes);
  }
  if (k_.has({Op::CopyAsyncWait})) k_.emit({Op::CopyAsyncWait}, {pending_groups(turn_)});
  k_.block_barrier();
  if (reordering_ != Reordering::WithinStep) k_.end_basic_block();
  enqueue(turn_++, [&](std::size_t feed, int /*ahead*/) { return filling_[feed]; });
  // What the very next turn needs must leave early.
  pauses_left_ = turns_ahead_ == 1 ? ceil_div(pauses, 2) : pauses;
  return reading_;
}

void Pipeline::copy_some() {
  const std::size_t pauses = std::max(pauses_left_--, 1);
  copy_down_to(queue_.size() - ceil_div(queue_.size(), pauses));
  k_.warp_barrier();
  if (reordering_ == Reordering::BetweenPauses) k_.end_basic_block();
}

}  // namespace ptxgen::tile
