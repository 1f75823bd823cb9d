#include "emitters/linear/wide/kernel.hpp"

#include "emitters/linear/staged_codebook.hpp"
#include "emitters/linear/wide/epilogue.hpp"
#include "emitters/linear/wide/pipelined/kernel.hpp"
#include "emitters/linear/wide/product.hpp"
#include "emitters/linear/wide/side_steps.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;

class WideKernel {
 public:
  WideKernel(const WidePlan& plan, const std::string& name)
      : plan_(plan),
        schedule_(plan.schedule),
        geometry_(plan.geometry),
        k_(plan.interface, name, plan.target, geometry_.threads),
        operands_(k_, plan.problem),
        tasks_(k_, plan, operands_),
        weights_(k_, plan, operands_),
        x_(k_, plan, operands_, tasks_),
        epilogue_(k_, plan, operands_, tasks_) {}

  Launchable emit() {
    k_.set_blocks_per_sm(schedule_.residents);
    k_.set_cluster(schedule_.cluster_sums ? schedule_.splits : schedule_.cluster);

    k_.phase("Set up the rings");
    const Ptr shared = k_.shared_memory(tile::kSwizzlePeriod);
    const tile::Ring w_ring{k_, geometry_.w_ring, geometry_.w_region.in(shared)};
    const tile::Ring x_ring{k_, geometry_.x_ring, geometry_.x_region.in(shared)};
    epilogue_.set_up(k_);
    k_.cluster_barrier();

    k_.warp_roles({{geometry_.consumers * schedule_.teams, [&](const U32& warp) { consume({w_ring, x_ring}, warp); }},
                   {tile::kWarpgroupWarps, [&](const U32& warp) { produce(w_ring, x_ring, warp); }}});

    return k_.finish({tasks_.blocks(), 1, 1}, geometry_.shared_bytes);
  }

 private:
  void produce(const tile::Ring& w_ring, const tile::Ring& x_ring, const U32& warp) {
    if (geometry_.registers) geometry_.registers->enter_producer(k_);
    const int w_warps = geometry_.w_ring.producers, x_warps = geometry_.x_ring.producers;
    k_.when(warp < w_warps, [&] {
      k_.phase("Producers of weights, which no earlier kernel writes");
      weights_.warm_up();
      if (plan_.problem.routed()) k_.wait_for_previous_kernel();
      tasks_.for_each([&](const WideTask& task) {
        k_.loop("steps", task.steps, [&](const U32& step) {
          w_ring.fill([&](const tile::Stage& stage) { weights_.copy(stage, warp.at_most(w_warps - 1), task, step); });
        });
      });
      w_ring.finish_filling();
    });
    k_.when(warp - w_warps < x_warps, [&] {
      k_.phase("Producers of x");
      const U32 producer = (warp - w_warps).at_most(x_warps - 1);
      x_.warm_up();
      k_.wait_for_previous_kernel();
      tasks_.for_each([&](const WideTask& task) {
        const Words sources = x_.sources(task);
        k_.loop("steps", task.steps, [&](const U32& step) {
          if (schedule_.lead != 0) k_.let_next_kernel_start(step + schedule_.lead >= task.steps.end);
          k_.loop("boxes", {0, x_stages_in_step(plan_.geometry, plan_.schedule)}, [&](const U32& part) {
            x_ring.fill([&](const tile::Stage& stage) { x_.copy(stage, producer, task, sources, step, part); });
          });
        });
      });
      x_ring.finish_filling();
    });
  }

  void consume(const WideProduct::Rings& rings, const U32& consumer) {
    if (geometry_.registers) geometry_.registers->enter_consumer(k_);
    stage_codebook(k_, make_decoder(plan_.problem.weight)->traits(), geometry_.codebook_region.in(k_.shared_memory()),
                   geometry_.consumers * schedule_.teams);
    const U32 team = consumer / geometry_.consumers, warp = consumer % geometry_.consumers;
    rings.weights.join_team(team);
    rings.x.join_team(team);
    k_.wait_for_previous_kernel();
    if (schedule_.lead == 0) k_.let_next_kernel_start();
    tasks_.for_each([&](WideTask task) {
      task.team = team;
      task.steps = {task.steps.begin + team, task.steps.end, schedule_.teams};
      k_.phase("Consumers: multiply");
      const TileSums sums = multiply(rings, warp, task);
      k_.phase("Store the sums");
      epilogue_.store(task, warp, sums);
    });
    epilogue_.finish(warp);
  }

  TileSums multiply(const WideProduct::Rings& rings, const U32& warp, const WideTask& task) {
    const auto at_width = [&](int width) {
      return WideProduct{k_, plan_, operands_, weights_, x_, rings, warp, width}.multiply(task);
    };
    if (schedule_.narrow_width == 0) return at_width(schedule_.width);

    const tile::RunningSums<Value> sums(k_, geometry_.sum_tiles * schedule_.width / 2);
    const auto set_at = [&](int width) {
      TileSums tiles = at_width(width);
      for (tile::Accumulator& row_tile : tiles) {
        std::vector<Value> values = row_tile.values();
        values.resize(schedule_.width / 2, 0.0F);
        row_tile = row_tile.with(values);
      }
      sums.set(values_of(tiles));
    };
    k_.either(
        tasks_.has_row(task, schedule_.narrow_width / geometry_.x_parts), [&] { set_at(schedule_.width); },
        [&] { set_at(schedule_.narrow_width); });
    return with_values(plan_.places(k_.lane(), warp, 0, schedule_.width), sums.get());
  }

  const WidePlan& plan_;
  const WideSchedule& schedule_;
  const WideGeometry& geometry_;
  EntryBuilder k_;
  const LinearOperands operands_;
  const WideTasks tasks_;
  const WeightTiles weights_;
  const XTiles x_;
  WideEpilogue epilogue_;
};

}  // namespace

Launches emit(const Job& job, const std::string& name, const LinearProblem& problem, const WideSchedule& schedule) {
  const WidePlan plan{job, problem, schedule};
  Launches launches{.product = plan.geometry.pipelined ? emit_pipelined(plan, name) : WideKernel{plan, name}.emit(),
                    .workspace_bytes = plan.workspace_bytes};
  if (plan.lists) launches.before = plan.lists->emit(plan.interface, name, plan.target);
  if (plan.geometry.has_units) launches.before.push_back(emit_row_units(plan, name + "_find_units"));
  if (plan.geometry.prepared)
    launches.before.push_back((schedule.integers ? emit_quantizing : emit_preparation)(plan, name + "_prepare_x"));
  if (schedule.splits_last_wave()) launches.after.push_back(emit_part_sum(plan, name + "_add_parts"));
  return launches;
}

model::Expr workspace_bytes(const Job& job, const LinearProblem& problem, const WideSchedule& schedule) {
  return WidePlan{job, problem, schedule}.workspace_bytes;
}

}  // namespace ptxgen::emitters
