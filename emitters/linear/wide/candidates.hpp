#pragma once

#include <set>
#include <vector>

#include "emitters/kit/card.hpp"
#include "emitters/linear/wide/schedule.hpp"

namespace ptxgen::emitters {

/// The legal schedules that are worth timing at the problem's largest m. There may be none.
std::vector<WideSchedule> wide_candidates(const LinearProblem& problem, const WideRoute& route, const Card& card);

// What that takes from pipelined/candidates.cpp, and shares with it.
std::vector<WideSchedule> pipeline_candidates(const LinearProblem& problem, const WideRoute& route, const Card& card);

/// For each of some limits, the even split of x into tiles of at most that size.
std::set<int> tile_widths(const LinearProblem& problem, const WideRoute& route);

inline constexpr int kMostParts = 16;
/// With more full waves than this, cutting up the last one gains too little to try.
inline constexpr int kMostCutWaves = 12;

/// The values of `WideSchedule::shuffled` that are worth trying. Shuffling x is free if it is prepared anyway.
inline std::vector<bool> shuffle_choices(const LinearProblem& problem, const WideRoute& route) {
  if (route.has_byte_x() || make_decoder(problem.weight)->traits().effort.shuffled == 0) return {false};
  return route.prepared ? std::vector{true} : std::vector{false, true};
}

}  // namespace ptxgen::emitters
