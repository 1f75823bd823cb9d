// The step that adds up the parts of tiles that several blocks shared.
#include <numeric>

#include "emitters/linear/wide/epilogue.hpp"
#include "emitters/linear/wide/side_steps.hpp"

namespace ptxgen::emitters {

using namespace dsl;
using model::Expr;

// A block has the threads of the product's consumers, and some columns of one tile's sums.
Launchable emit_part_sum(const WidePlan& plan, const std::string& name) {
  const int width = plan.schedule.width, columns = width > 64 ? std::gcd(width, 16) : tile::kMmaColumns;
  EntryBuilder k{plan.interface, name, plan.target, plan.geometry.consumers * kWarpSize};
  if (plan.geometry.pipelined) k.set_blocks_per_sm(2);  // Left to itself, ptxas may spill to fit many more.
  const LinearOperands operands{k, plan.problem};
  const WideTasks tasks{k, plan, operands};
  const WideEpilogue epilogue{k, plan, operands, tasks};
  const PartSums parts{k, plan};
  const U32 warp = k.warp(), first_column = k.block().at_most(width / columns - 1) * columns;

  k.let_next_kernel_start();
  k.wait_for_previous_kernel();
  tasks.if_cut(
      k.block(1).at_most(plan.wave * plan.schedule.cluster - 1), [&](const WideTask& task, const Range& slots) {
        epilogue.store_totals(task, parts.add(slots, warp, plan.places(k.lane(), warp, first_column, columns)));
      });
  const Expr cut =
      plan.problem.routed() ? min(plan.tiles, plan.wave - 1) : max(plan.tiles % plan.wave, min(plan.tiles, 1));
  return k.finish({width / columns, cut * plan.schedule.cluster, 1});
}

}  // namespace ptxgen::emitters
