#include "emitters/einsum/planning/contraction_cost.hpp"

#include <algorithm>

#include "emitters/einsum/planning/memory_units.hpp"
#include "emitters/einsum/planning/penalties.hpp"
#include "emitters/kit/overlap.hpp"

namespace ptxgen::emitters {
namespace {

/// For one step. Each atom is bound by its products, or by reading its operands from shared memory.
double multiply_cycles(const Card& card, const ContractionSchedule& schedule, const ContractionGeometry& geometry) {
  const double rows = volume(schedule.rows), columns = volume(schedule.columns), depth = volume(schedule.depth);
  const double products = rows * columns * depth;
  const int passes = part_products(geometry.a.parts, geometry.b.parts);
  if (schedule.atom == Atom::Warpgroup) {
    const double bytes = geometry.a.panels.bytes() + geometry.b.panels.bytes() * rows / tile::kWarpgroupRows;
    return passes * std::max(products / card.rates.warpgroup_products, bytes / card.einsum.shared_bytes);
  }
  const double bytes =
      geometry.a.panels.bytes() * geometry.column_warps + geometry.b.panels.bytes() * geometry.row_warps;
  const double waits =
      geometry.consumers() * geometry.residents > tile::kWarpgroupWarps ? card.einsum.waits : card.einsum.lone_waits;
  if (schedule.atom == Atom::Lane) {
    const int size = geometry.a.view.element_bytes, unpacking = size < 4 ? 8 / size : 1;
    return waits * (products / lane_products(card.rates, geometry.sum) +
                    bytes * unpacking * schedule.parts / card.einsum.shared_bytes);
  }
  const double rate = schedule.atom == Atom::Warp ? card.rates.warp_products : card.rates.double_products;
  return passes * waits * overlapped(products / rate, card.einsum.fragment_loads * bytes / card.einsum.shared_bytes);
}

double copy_cycles(const Card& card, const IndexProgram& program, const PanelBox& box) {
  if (box.by_tensor_map)
    return card.einsum.tensor_copy * box.copies() + card.einsum.tensor_row * box.panels.rows * box.panels.count();
  const BoxView& view = box.view;
  const double instructions = static_cast<double>(view.vectors()) / dsl::kWarpSize;
  // Only whole pieces bypass L1, which is slow to take in short runs. Those make one request for each row of a panel.
  const bool bypasses = view.vector_bytes() == tile::kPieceBytes;
  const Size row_bytes = volume(clipped(program, {box.along.front()})) * view.element_bytes;
  const int request_bytes = std::min(view.run_bytes, bypasses ? row_bytes.alignment(box.panels.width) : kLineBytes);
  const double requests = std::clamp(32.0 * view.vector_bytes() / request_bytes, 1.0, 32.0);
  return instructions *
             (card.einsum.lane_copy + requests * (bypasses ? card.einsum.piece_request : card.einsum.short_request)) +
         (view.vector_bytes() < 4 ? card.einsum.missed_load : 0);
}

double store_cycles(const Card& card, const IndexProgram& program, const ContractionSchedule& schedule,
                    const PanelBox& out) {
  const double staging = 2 * out.panels.bytes() / card.einsum.shared_bytes;
  if (out.by_tensor_map)
    return staging +
           (out.panels.width < kLineBytes ? card.einsum.short_store * out.panels.rows * out.panels.count() : 0);
  const BoxView& view = out.view;
  const bool is_gathered =
      view.strands.front().size() > 1 || view.strands.front().front().axis != out.along.front().axis;
  const double conflicts = std::clamp(view.run_bytes / view.vector_bytes(), 1, 8);
  const double reads = is_gathered ? view.vector * conflicts : view.vector_bytes() / 4.0;
  const double bytes =
      view.vectors() * view.vector_bytes() *
      (program.tensors[program.output()].parts + static_cast<double>(schedule.contraction.factors.size()));
  return staging + view.vectors() * (reads + 2) / dsl::kWarpSize +
         bytes * write_penalty(card, view.run_bytes, view.whole_sectors) / card.rates.sm_bytes * card.rates.cycles;
}

/// Of the boxes that cover these axes.
double box_count(const IndexProgram& program, const std::vector<int>& axes, const Box& box) {
  double count = 1;
  for (const int axis : axes) count *= std::ceil(program.axis(axis).extent.typical() / length_along(box, axis));
  return count;
}

}  // namespace

double microseconds(const Card& card, const IndexProgram& program, const ContractionSchedule& schedule,
                    const ContractionGeometry& geometry) {
  const Contraction& roles = schedule.contraction;
  const double row_tiles = box_count(program, roles.rows, schedule.rows),
               column_tiles = box_count(program, roles.columns, schedule.columns);
  const double tasks = row_tiles * column_tiles * box_count(program, roles.batch, {}) * schedule.splits;
  const double steps = std::ceil(box_count(program, roles.depth, schedule.depth) / schedule.splits);

  const double a_bytes = typical_bytes(program, roles.a) * read_penalty(card, geometry.a.view.run_bytes);
  const double b_bytes = typical_bytes(program, roles.b) * read_penalty(card, geometry.b.view.run_bytes);
  double other_bytes = typical_bytes(program, program.output()) * schedule.splits *
                       write_penalty(card, geometry.out.view.run_bytes, geometry.out.view.whole_sectors);
  if (program.adds_to_earlier()) other_bytes += typical_bytes(program, program.output());
  for (const int factor : roles.factors) other_bytes += typical_bytes(program, factor);
  // All splits of a tile run at once, so a later wave finds nothing of the operand that it shares with them in L2.
  const double waves = std::ceil(tasks / card.sms / geometry.residents);
  const double rereads = schedule.splits == 1 ? 0 : std::min(waves, row_tiles * column_tiles) - 1;
  const double memory =
      (a_bytes + b_bytes + rereads * std::min(a_bytes, b_bytes) + other_bytes) / card.rates.memory_bytes;
  const double cached_bytes = a_bytes * column_tiles + b_bytes * row_tiles;

  // Producers fill the ring while consumers store a tile, whereas a pipeline starts afresh. Only the stages that no
  // consumer holds are under way.
  const double transfer = cached_bytes / tasks / steps / card.rates.sm_bytes * card.rates.cycles;
  const double fill =
      std::max({geometry.a.parts * copy_cycles(card, program, geometry.a) +
                    geometry.b.parts * copy_cycles(card, program, geometry.b),
                transfer, (card.einsum.missed_load + transfer) / (geometry.ring.stages - 1) / geometry.residents});
  const double waits = steps * card.einsum.ring_turn + card.einsum.tile_barriers +
                       ((roles.factors.empty() ? 0 : 1) + (geometry.pipelined ? 1 : 0)) * card.einsum.missed_load;
  const double work = steps * multiply_cycles(card, schedule, geometry) +
                      store_cycles(card, program, schedule, geometry.out) + waits / geometry.residents;
  const double blocks = std::ceil(tasks / card.sms) * overlapped(work, steps * fill) / card.rates.cycles;
  const double ends = (card.einsum.missed_load + geometry.ring.stage_bytes / card.einsum.end_bytes +
                       geometry.out.panels.bytes() / card.einsum.end_bytes) /
                      card.rates.cycles;
  return card.rates.launch_microseconds + ends +
         overlapped(blocks, std::max(memory, (cached_bytes + other_bytes) / card.rates.cache_bytes));
}

}  // namespace ptxgen::emitters
