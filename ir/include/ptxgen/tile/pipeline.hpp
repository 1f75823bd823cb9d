// A loop over k in which every warp both copies and multiplies, for mma.sync, which leaves no warps or registers to
// spare for copying alone.
//
// A *step* is one or more *turns*, each of which begins at a barrier of the block. A *feed* brings a stage for each
// turn or for each step, into the buffer that was last read before that barrier. With two stages for each:
//
//     turn            | 0        | 1        | 2        | 3        | 0
//     reads           | w0 x0    | w0 x1    | w0 x2    | w0 x3    | w1 x4
//     copies          | x1, w1.. | x2, ..w1.| x3, ..w1 | x4       | x5, w2..
//
// The copies are spread between the MMAs, since a burst of them stalls every warp at once.
//
//     pipeline.run(steps, [&](const U32& step) {
//       const Ptr stage = pipeline.next_turn(4)[0];
//       for (int i = 0; i < 4; ++i) {
//         multiply_quarter(stage, i);
//         pipeline.copy_some();
//       }
//     });
#pragma once

#include <deque>

#include "ptxgen/tile/lane_copy.hpp"

namespace ptxgen::tile {

struct Feed {
  dsl::Ptr memory;  ///< Of its stages, one after another.
  int stages = 2;
  int stage_bytes = 0;
  bool each_turn = true;  ///< Or else each step. Feeds of the first kind come first.
  /// The thread's copies into a stage. Unless `each_turn` is set, `turn` is 0.
  std::function<LaneCopies(const dsl::Ptr& stage, const dsl::U32& step, int turn)> copies;
};

class Pipeline {
 public:
  Pipeline(dsl::Kernel& k, std::vector<Feed> feeds, int turns_in_step = 1);

  /// By all threads of the block, for neighbouring steps. `body` calls `next_turn` for each turn of its step. When this
  /// ends, the feeds' memory is free for other uses.
  void run(const dsl::Range& steps, const std::function<void(const dsl::U32& step)>& body);

  /// Waits for the turn's stages, and gives them by feed. The turn will have so many `pauses`.
  std::vector<dsl::Ptr> next_turn(int pauses);

  /// How far ptxas may move instructions. A whole step is a little faster than a turn, but where copying or decoding
  /// takes many registers, ptxas then puts off so much that it spills.
  enum class Reordering : std::uint8_t { WithinStep, WithinTurn, BetweenPauses };
  void allow(Reordering reordering) { reordering_ = reordering; }

  /// A pause, which also keeps ptxas from loading so far ahead that it spills. It may not stand in a branch or a loop.
  void copy_some();

 private:
  /// Adds what is copied during a turn, which counts from the start of `step_`. Negative ones come before the loop.
  void enqueue(int turn, const std::function<dsl::Ptr(std::size_t feed, int ahead)>& stage_of);
  /// Runs what is queued until `left` remain.
  void copy_down_to(std::size_t left);
  void copy(const LaneCopy& own);
  /// Stores what was loaded into registers, until they hold no more than `words`.
  void store_down_to(std::size_t words);
  void end_turn();

  /// Of a step, the turns over which a feed's stage is spread.
  int copying_turns(const Feed& feed) const;
  /// The groups of copies that may still be under way when a turn begins.
  int pending_groups(int turn) const;

  dsl::Kernel& k_;
  std::vector<Feed> feeds_;
  int turns_;
  int turns_ahead_;  ///< Of the feeds that come each turn.

  dsl::U32 step_, end_;
  int turn_ = 0;
  std::vector<dsl::Var> offsets_;  ///< By feed, of the stage that is read next.
  std::vector<dsl::Ptr> reading_, filling_;
  std::deque<dsl::Kernel::Body> queue_;
  int pauses_left_ = 0;
  Reordering reordering_ = Reordering::WithinTurn;
  std::deque<std::pair<LaneCopy, dsl::Words>> loaded_;
};

}  // namespace ptxgen::tile
