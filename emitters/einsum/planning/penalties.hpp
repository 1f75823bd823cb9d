// How much longer than a dense stream it takes to read, or to write, runs of some length while other blocks move their
// neighbours.
#pragma once

#include <algorithm>

#include "emitters/einsum/planning/memory_units.hpp"
#include "emitters/kit/card.hpp"

namespace ptxgen::emitters {

inline double read_penalty(const Card& card, double run_bytes) {
  const RunCosts& costs = card.einsum.runs;
  return std::max(1 + (run_bytes < kLineBytes ? costs.read_under_line : costs.read_of_lines) / run_bytes,
                  costs.least_read / run_bytes);
}

inline double write_penalty(const Card& card, double run_bytes, bool whole_sectors = true) {
  const RunCosts& costs = card.einsum.runs;
  const double shortest = costs.least_write / run_bytes;
  if (!whole_sectors)
    return std::max(shortest, 1 + costs.write_across_sectors / std::max<double>(run_bytes, kSectorBytes));
  if (run_bytes < kSectorBytes) return shortest;
  return 1 + (run_bytes < 2 * kSectorBytes ? costs.write_of_sector : costs.write_of_sectors) / run_bytes;
}

}  // namespace ptxgen::emitters
