// How a contraction is spread over the GPU.
//
// Persistent blocks go through tiles of the output. Producer warps fill a ring with boxes of both operands, in panels
// that run along whichever axis the operand has in a row. Consumer warps multiply them, put the sums into shared
// memory, and store them from there in the output's order. For long sums with mma.sync on 16 bits, and on sm_75, the
// same warps do both, in a tile::Pipeline.
#pragma once

#include "emitters/einsum/planning/box.hpp"
#include "emitters/einsum/planning/contraction.hpp"
#include "emitters/kit/card.hpp"
#include "ir/tile/ring.hpp"
#include "ir/tile/shared_tile.hpp"
#include "ir/tile/warpgroup.hpp"

namespace ptxgen::emitters {

enum class Atom : std::uint8_t {
  Warpgroup,  ///< wgmma on f16 or bf16.
  Warp,       ///< mma.sync on f16 or bf16.
  Double,     ///< mma.sync on f64.
  Lane,       ///< Each thread's own multiply and add, on any types.
};

/// The fastest that the target has for the types of a program of real tensors.
Atom atom_for(const IndexProgram& program, const Contraction& roles, const ptx::Target& target);

/// Blocks go through the tiles along `rows` and `columns` in bands of rows, which keeps both operands in L2, and then
/// along the `rest`. Together these have every kept axis.
struct TaskOrder {
  static constexpr int kBandTiles = 16;

  Box rows, columns, rest;
};

struct ContractionSchedule {
  Contraction contraction;
  Atom atom = Atom::Lane;
  Box rows, columns, depth;
  /// Above 1, blocks share each sum. The output then has one more axis, outside the others, as for an IndexSchedule.
  int splits = 1;
  int parts = 1;  ///< Of the operand that has more.
  TaskOrder order;
  double microseconds = 0;
};

std::string to_string(const ContractionSchedule& schedule);

/// One tensor's box in shared memory, as a matrix whose rows are the schedule's rows or columns.
struct PanelBox {
  Box along, across;  ///< The sides that make a row of the panels, and those that count the rows.
  bool transposed = false;
  tile::Panels panels;
  model::Element element = model::Element::F32;
  int parts = 1;  ///< Each has panels of its own.
  BoxView view;
  bool by_tensor_map = false;
  bool stays_in_l1 = false;
  tile::Region region;  ///< Within a stage; for the output, within the block's memory.

  /// The tensor copies that move the box: one if its first side is as wide as a panel, else one for each panel.
  int copies() const;

  /// From one part's panels to the next one's.
  int part_pitch() const { return tile::round_up(panels.bytes(), tile::kSwizzlePeriod); }
  int bytes() const { return panels.bytes() * parts; }
  int vectors() const { return view.vectors() * parts; }
};

/// What follows from a schedule.
struct ContractionGeometry {
  PanelBox a, b, out;
  model::Element sum = model::Element::F32;
  /// The output's box holds its own bits. Else it holds sums, which are finished on their way from there.
  bool stages_results = false;
  int row_warps = 1, column_warps = 1;
  int residents = 1;  ///< Blocks on a multiprocessor.
  /// A long sum is added up in runs of this many steps, which bounds its error. 0 for a single run.
  int run_steps = 0;
  /// The most terms for which the sums keep their accuracy, if a launch could have more.
  std::optional<std::int64_t> most_terms;
  bool pipelined = false;  ///< Only the stages of `ring` then count, and the output reuses their memory.
  tile::RingShape ring;
  tile::Region ring_region;
  std::optional<tile::RegisterSplit> registers;
  int shared_bytes = 0;

  int consumers() const { return row_warps * column_warps; }
  int threads() const { return (consumers() + (registers ? tile::kWarpgroupWarps : ring.producers)) * dsl::kWarpSize; }
};

/// Nothing if the schedule is not legal.
std::optional<ContractionGeometry> geometry_of(const IndexProgram& program, const ContractionSchedule& schedule,
                                               const Card& card);

/// Every axis of one role, in the order in which tiles take them: first those whose tiles lie nearest in memory.
Box tile_order(const IndexProgram& program, const std::vector<int>& axes, const Box& box);

/// The tiles of the output, times the splits.
Size task_count(const IndexProgram& program, const ContractionSchedule& schedule);

/// Truth values that hold at launch if the strides fit the tensor maps.
std::vector<model::Expr> stride_conditions(const IndexProgram& program, const ContractionGeometry& geometry);

}  // namespace ptxgen::emitters
