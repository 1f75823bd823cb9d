#include "emitters/einsum/planning/brick_cost.hpp"

#include <algorithm>
#include <cmath>

#include "emitters/einsum/planning/memory_units.hpp"
#include "emitters/einsum/planning/penalties.hpp"
#include "emitters/kit/overlap.hpp"

namespace ptxgen::emitters {

using dsl::kWarpSize;

double microseconds(const Card& card, const IndexProgram& program, const BrickSchedule& schedule,
                    const BrickGeometry& geometry) {
  const BrickCosts& costs = card.einsum.bricks;
  const double tasks = typical_tile_count(program, geometry.tiles) * schedule.splits,
               steps = std::ceil(typical_tile_count(program, geometry.steps) / schedule.splits);
  const double warps = 1.0 * schedule.threads() / kWarpSize, depth = volume(schedule.depth);

  // A warp's instructions and cycles of shared memory, and the bytes from L2 and from memory.
  double issued =
      steps * depth * volume(schedule.own) * kWarpSize * 4 / lane_products(card.rates, program.arithmetic.sum);
  for (const BrickPart& term : geometry.terms) issued *= is_complex(term.element) ? 2 : 1;
  issued += costs.task + steps * (costs.step + costs.turn * depth / volume(geometry.unrolled));
  double accesses = 0, cached = 0, memory = 0;
  const auto count = [&](const BrickPart& part, double times, double values, double penalty) {
    const int size = info(part.element).block_bytes;
    const double loads = times * values * size / part.access_bytes, copies = times * copies_of(schedule, part);
    issued += loads + copies * costs.copy + (size < kWordBytes ? times * values : 0);
    const double requests = 1.0 * kWarpSize * part.view.vector_bytes() / std::min(part.view.run_bytes, kLineBytes);
    accesses += loads * part.conflicts + copies * (1 + std::clamp<double>(requests, 1, kWarpSize) * costs.request);
    cached += tasks * times * part.view.vectors() * part.view.vector_bytes() * penalty;
    memory += typical_bytes(program, part.view.tensor) * penalty * (&part == &geometry.out ? schedule.splits : 1);
  };
  for (const BrickPart& term : geometry.terms)
    count(term, steps, depth * volume(term.own), read_penalty(card, term.view.run_bytes));
  count(geometry.out, 1, volume(schedule.own),
        write_penalty(card, geometry.out.view.run_bytes, geometry.out.view.whole_sectors));
  if (program.adds_to_earlier()) memory += typical_bytes(program, program.output());
  for (const int factor : geometry.factors) memory += typical_bytes(program, factor);

  // Blocks on one multiprocessor cover each other's waits.
  const double turns = std::ceil(tasks / card.sms);
  const double alone = costs.latency * (1 + (steps - 1) / std::max(geometry.stages - 1, 1)) + issued * costs.stalls;
  const double cycles = overlapped(turns * warps * issued * costs.issue / 4, turns * warps * accesses,
                                   std::max(turns / geometry.residents, 1.0) * alone);
  return card.rates.launch_microseconds +
         overlapped(cycles / card.rates.cycles, cached / card.rates.cache_bytes, memory / card.rates.memory_bytes);
}

}  // namespace ptxgen::emitters
