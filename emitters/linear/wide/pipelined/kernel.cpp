#include "emitters/linear/wide/pipelined/kernel.hpp"

#include "emitters/linear/staged_codebook.hpp"
#include "emitters/linear/wide/epilogue.hpp"
#include "emitters/linear/wide/pipelined/product.hpp"
#include "emitters/linear/wide/pipelined/schedule.hpp"

namespace ptxgen::emitters {

using namespace dsl;

Launchable emit_pipelined(const WidePlan& plan, const std::string& name) {
  const WideGeometry& geometry = plan.geometry;
  EntryBuilder k{plan.interface, name, plan.target, geometry.threads};
  const LinearOperands operands{k, plan.problem};
  const WideTasks tasks{k, plan, operands};
  const WeightTiles weights{k, plan, operands};
  const tile::Matrix x = plan.x_matrix(k, operands);
  WideEpilogue epilogue{k, plan, operands, tasks};
  epilogue.set_up(k);
  k.set_blocks_per_sm(plan.schedule.residents);

  const Ptr shared = k.shared_memory(tile::kSwizzlePeriod);
  stage_codebook(k, make_decoder(plan.problem.weight)->traits(), geometry.codebook_region.in(shared),
                 geometry.threads / kWarpSize);
  const U32 warp = k.warp();
  k.wait_for_previous_kernel();
  k.let_next_kernel_start();
  tasks.for_each([&](const WideTask& task) {
    k.phase("Copy and multiply");
    const XFeed x_feed{k, plan, operands, tasks, task, x};
    const auto once_in_step = [&](const Ptr& stage, const U32& step, int /*turn*/) {
      tile::LaneCopies all = x_feed.note_copies(stage, step);
      append(all, weights.copies(stage, task, step));
      return all;
    };
    tile::Pipeline pipeline{
        k,
        {{geometry.x_region.in(shared), geometry.x_ring.stages, geometry.x_ring.stage_bytes, true,
          std::bind_front(&XFeed::copies, &x_feed)},
         {geometry.w_region.in(shared), geometry.w_ring.stages, geometry.w_ring.stage_bytes, false, once_in_step}},
        x_stages_in_step(geometry, plan.schedule)};
    pipeline.allow(affordable_reordering(plan.problem, geometry, plan.target));
    const TileSums sums = WarpProduct{k, plan, operands, weights, x_feed, pipeline, task, warp}.multiply();
    k.phase("Store the sums");
    epilogue.store(task, warp, sums);
  });
  return k.finish({tasks.blocks(), 1, 1}, geometry.shared_bytes);
}

}  // namespace ptxgen::emitters
