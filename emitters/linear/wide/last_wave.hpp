// Tiles seldom fill the card a whole number of times. Those of the last wave are laid end to end, and every block gets
// an equal *share* of their steps, which is a *part* of one tile or two:
//
//     tiles    |      0       |      1       |      2       |
//     shares   |   0    |   1 |  1 |   2     |2|    3   | 4 |
//     slots        0        1    2     3      4     5     6
//
// A part's sums go to a slot in the workspace, and a last step adds those of each tile in order. So no block waits for
// another, and the order of additions depends on nothing but the schedule and the sizes.
#pragma once

#include <cstdint>

#include "ptxgen/dsl/value.hpp"

namespace ptxgen::emitters {

/// `Count` is an integer or a dsl::U32.
template <class Count>
struct LastWave {
  /// For so many tiles in all, of which a full wave has `wave`. None is cut into much more than `splits` parts.
  LastWave(const Count& all_tiles, const Count& steps, int wave, int splits) {
    const auto steps_over = [&](const Count& parts) { return Count{(steps + parts - 1) / parts}; };
    const auto larger = [](const Count& a, const Count& b) { return choose(a < b, b, a); };
    const Count rest = all_tiles % wave;
    const Count shortest = steps_over(splits), even = larger((rest * steps + (wave - 1)) / wave, shortest);
    // A share that lies in two tiles has twice the sums to store, which is worth a step or so.
    const Count within_tiles = larger(steps_over(wave / larger(rest, 1)), shortest);
    const auto stays_within = within_tiles <= even + even / 16 + 1;
    share = choose(stays_within, within_tiles, even);
    span = choose(stays_within, steps_over(within_tiles) * within_tiles, steps);
    tiles = choose(share < steps, rest, 0);
  }

  Count tiles;  ///< That are cut.
  Count share;  ///< In steps.
  Count span;   ///< From one tile's first step to the next one's.

 private:
  static std::int64_t choose(bool first, std::int64_t a, std::int64_t b) { return first ? a : b; }
  static dsl::U32 choose(const dsl::Pred& first, const dsl::U32& a, const dsl::U32& b) { return select(first, a, b); }
};

}  // namespace ptxgen::emitters
