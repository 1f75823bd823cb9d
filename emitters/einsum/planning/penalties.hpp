// How much longer than a dense stream it takes to read, or to write, runs of some length while other blocks move their
// neighbours. A sector has 32 bytes, and writing part of one costs much more than reading it.
#pragma once

#include <algorithm>

namespace ptxgen::emitters {

inline double read_penalty(double run_bytes) {
  return std::max(1 + (run_bytes < 128 ? 12 : 4) / run_bytes, 29 / run_bytes);
}
inline double write_penalty(double run_bytes, bool whole_sectors = true) {
  if (!whole_sectors) return run_bytes < 32 ? std::max(80 / run_bytes, 5.0) : 1 + 128 / run_bytes;
  return run_bytes < 32 ? 80 / run_bytes : 1 + (run_bytes < 64 ? 14 : 3) / run_bytes;
}

}  // namespace ptxgen::emitters
