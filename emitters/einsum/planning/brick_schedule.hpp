// A product in bricks, for what tiles of matrices do badly: a batch with unit stride, many small matrices, or short
// inner axes.
//
// A brick is a box over axes of any role. A block copies each operand's part of it to shared memory as it lies, in
// vectors that may span short axes. Each thread multiplies a smaller box in its registers, and the sums leave through
// shared memory in the output's order. For bij,bjk->bik with matrices of 16 x 16:
//
//     axis     k   i   b   j
//     lanes    2   4   16        128 threads
//     own      8   4   1   16    32 sums each, and 12 values to load for every 32 products
#pragma once

#include "emitters/einsum/planning/box.hpp"
#include "emitters/kit/card.hpp"
#include "ptxgen/tile/shared.hpp"

namespace ptxgen::emitters {

struct BrickSchedule {
  static constexpr int kMostThreads = 256, kMostSums = 64;

  Box lanes;       ///< The threads along kept axes.
  Box own;         ///< The points of each thread along kept axes.
  Box depth;       ///< A step of the sum.
  int splits = 1;  ///< As for a ContractionSchedule.
  double microseconds = 0;

  int threads() const { return tile::round_up(volume(lanes), dsl::kWarpSize); }
};

std::string to_string(const BrickSchedule& schedule);

/// One tensor's part of a brick in shared memory.
struct BrickPart {
  Box box;
  Box own;  ///< A thread's kept points along which the tensor moves.
  BoxView view;
  model::Element element = model::Element::F32;
  std::vector<int> pitches;  ///< In bytes, by axis.
  tile::Region region;
  int access_bytes = 4;  ///< What a thread takes at once.
  int conflicts = 1;     ///< The cycles that shared memory takes for that, for a warp.
};

/// The vectors of the part that each thread moves.
inline int copies_of(const BrickSchedule& schedule, const BrickPart& part) {
  return tile::ceil_div(part.view.vectors(), schedule.threads());
}

struct BrickGeometry {
  std::vector<BrickPart> terms;  ///< Of the inputs that move along the sum.
  std::vector<int> factors;      ///< The other inputs, which multiply finished sums.
  BrickPart out;
  bool stages_results = false;  ///< As for a contraction.
  bool is_complex = false;      ///< Whether the sums are complex.
  std::vector<int> runs;        ///< By axis, how many of a thread's points are neighbours.
  int depth_run = 1;            ///< The points of the sum that are loaded together.
  Box unrolled;                 ///< The part of a step that is unrolled. A loop repeats it along its last side.
  Box tiles, steps;             ///< Every kept and every summed axis, in the order in which they are taken.
  int stages = 1, stage_bytes = 0, shared_bytes = 0;
  int run_steps = 0;  ///< As for a contraction.
  int residents = 1;  ///< Blocks on a multiprocessor.
};

/// Whether exactly two inputs move along its sum, neither of them in parts, and it has an output to share out.
bool suits_bricks(const IndexProgram& program);

/// Nothing if the schedule is not legal. Padding takes a while to find, so a first estimate can do without, and then
/// counts no conflicts.
std::optional<BrickGeometry> geometry_of(const IndexProgram& program, const BrickSchedule& schedule, const Card& card,
                                         bool pads = true);

}  // namespace ptxgen::emitters
