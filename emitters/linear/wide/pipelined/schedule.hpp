// What a wide schedule may be where warps multiply with mma.sync in a tile::Pipeline.
//
// Each warp reads all its operands from shared memory for itself, which bounds the speed unless its share of the tile
// is near to square. So warps lie side by side as well as below one another:
//
//                       width
//               +-----------+-----------+
//               | warps 0-3 | warps 4-7 |    warpgroups = 1, x_warps = 2; each warp has 16 rows of every 64
//               +-----------+-----------+
//
// x comes a few boxes in each turn, and the weights once in a step.
#pragma once

#include "emitters/kit/card.hpp"
#include "emitters/linear/wide/schedule.hpp"
#include "ptxgen/tile/pipeline.hpp"

namespace ptxgen::emitters {

/// For a step, the floats of x's scales or sums lie in lines of one for each row, which begin in different banks.
inline int note_pitch(const WideSchedule& schedule) { return 4 * (schedule.width + 4); }

std::optional<std::string> pipeline_refusal(const WideRoute& route, const WideSchedule& schedule);

/// An upper estimate, checked against ptxas by the tests.
int pipeline_registers(const LinearProblem& problem, const WideGeometry& geometry, const WideSchedule& schedule,
                       const ptx::Target& target);

/// The most for which there are the registers.
tile::Pipeline::Reordering affordable_reordering(const LinearProblem& problem, const WideRoute& route,
                                                 const ptx::Target& target);

}  // namespace ptxgen::emitters
