// How an index program is spread over the GPU.
//
// A *vector* is the few neighbouring points of an axis that one thread takes at once. A block's threads form a grid:
// `kept_lanes` of them take different vectors of the output, and `sum_lanes` share each sum. `splits` blocks share it
// too, each leaving its part in the workspace for a second program to add. None of this depends on the device, so
// neither does the order of a sum.
#pragma once

#include <string>

#include "emitters/einsum/planning/index_program.hpp"
#include "emitters/kit/card.hpp"

namespace ptxgen::emitters {

struct IndexSchedule {
  static constexpr int kThreads = 256;

  bool along_sum = false;  ///< Neighbouring threads share a sum, rather than take neighbouring outputs.
  int kept_vector = 1, sum_vector = 1;
  int kept_lanes = kThreads, sum_lanes = 1;
  int kept_unroll = 1, sum_unroll = 1;  ///< Vectors whose loads a thread has in flight together.
  /// Above 1, the output has one more axis, outside the others, and part i is stored at i times `points(kept)`.
  Size splits = 1;
  bool wide = false;  ///< Indices have 64 bits.
};

std::string to_string(const IndexSchedule& schedule);

/// For a simplified program; with one split and 32-bit indices.
IndexSchedule choose_schedule(const Card& card, const IndexProgram& program);

/// As many splits as fill the GPU, have work enough, and leave at most `most_parts` values in the workspace. With sizes
/// that are given at launch, the count depends on them.
Size choose_splits(const Card& card, const IndexProgram& program, const IndexSchedule& schedule,
                   std::int64_t most_parts);

/// At the typical sizes.
double microseconds(const Card& card, const IndexProgram& program, const IndexSchedule& schedule);

}  // namespace ptxgen::emitters
