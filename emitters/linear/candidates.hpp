#pragma once

#include <vector>

#include "emitters/matmul/skinny/schedule.hpp"
#include "emitters/matmul/wide/schedule.hpp"

namespace ptxgen::emitters {

/// The instructions that it takes to decode a GGUF format, over those for Q4_K; 1 for the other formats.
inline double decode_beside_q4_k(model::WeightKind kind) {
  return is_gguf(kind) && kind != model::WeightKind::Q4_K ? 1.6 : 1;
}

/// The legal schedules that are worth timing, for a problem with no obstacle. There is at least one.
std::vector<SkinnySchedule> skinny_candidates(const LinearProblem& problem, int x_rows, const ptx::Target& target);

/// The same, but there are none if the scales of a step alone would fill shared memory.
std::vector<WideSchedule> wide_candidates(const LinearProblem& problem, const WideRoute& route,
                                          const ptx::Target& target);

}  // namespace ptxgen::emitters
