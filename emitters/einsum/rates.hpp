// What einsum's cost models assume of a card, in amounts for each microsecond. They are those of an H200.
#pragma once

#include <algorithm>
#include <cmath>
#include <initializer_list>

#include "emitters/problem.hpp"

namespace ptxgen::emitters::rates {

inline constexpr double kLaunch = 1.5;  ///< Microseconds.
inline constexpr double kCycles = 1750;
inline constexpr double kMemoryBytes = 4.2e6;
inline constexpr double kCacheBytes = 8e6;  ///< From L2, for all multiprocessors, when they read the same tiles.
inline constexpr double kSmBytes = 9e4;     ///< What one alone can take or give.

/// The products that a multiprocessor adds in a cycle, at best.
inline constexpr double kWarpgroupProducts = 1900, kWarpProducts = 1350, kDoubleProducts = 135;
constexpr double lane_products(model::Element sum) {
  using model::Element;
  if (sum == Element::F32) return 128;
  return sum == Element::I64 || sum == Element::U64 ? 16 : 64;
}

// How much longer than a dense stream it takes to read, or to write, runs of this length while other blocks move their
// neighbours. A sector has 32 bytes, and writing part of one costs much more than reading it.
inline double read_penalty(double run_bytes) {
  return std::max(1 + (run_bytes < 128 ? 12 : 4) / run_bytes, 29 / run_bytes);
}
inline double write_penalty(double run_bytes, bool whole_sectors = true) {
  if (!whole_sectors) return run_bytes < 32 ? std::max(80 / run_bytes, 5.0) : 1 + 128 / run_bytes;
  return run_bytes < 32 ? 80 / run_bytes : 1 + (run_bytes < 64 ? 14 : 3) / run_bytes;
}

/// The time of work that goes on at once: the longest, and a little more for each part that comes near it.
inline double overlapped(std::initializer_list<double> times) {
  double total = 0;
  for (const double time : times) total += time * time * time * time;
  return std::sqrt(std::sqrt(total));
}

}  // namespace ptxgen::emitters::rates
