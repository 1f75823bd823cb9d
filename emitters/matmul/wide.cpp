#include "emitters/matmul/wide.hpp"

#include "emitters/matmul/wide_epilogue.hpp"
#include "ir/tile/tasks.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;
using model::Expr;

/// Blocks that run together cover this many rows of x and as many weights as that leaves, so both stay in L2.
constexpr int kBandRows = 2048;

class WideKernel {
 public:
  WideKernel(const WidePlan& plan, const std::string& name)
      : plan_(plan),
        schedule_(plan.schedule),
        geometry_(plan.geometry),
        k_(plan.interface, name, plan.target, geometry_.threads),
        operands_(k_, plan.problem),
        weights_(k_, plan, operands_),
        x_(k_, plan, operands_),
        epilogue_(k_, plan, operands_) {}

  Launchable emit() {
    k_.set_blocks_per_sm(schedule_.residents);
    k_.set_cluster(schedule_.cluster_sums ? schedule_.splits : schedule_.cluster);

    k_.phase("Set up the rings");
    const Ptr shared = k_.shared_memory(tile::kSwizzlePeriod);
    const tile::Ring w_ring{k_, geometry_.w_ring, geometry_.w_region.in(shared)};
    const tile::Ring x_ring{k_, geometry_.x_ring, geometry_.x_region.in(shared)};
    epilogue_.set_up();
    k_.cluster_barrier();

    k_.warp_roles({{geometry_.consumers * schedule_.teams, [&](const U32& warp) { consume({w_ring, x_ring}, warp); }},
                   {tile::kGroupWarps, [&](const U32& warp) { produce(w_ring, x_ring, warp); }}});

    const Expr tasks = ceil_div(expression("n", plan_.problem.n), cluster_rows()) * plan_.x_tiles * schedule_.splits;
    const Expr clusters = max(Expr::sm_count() * schedule_.residents / schedule_.cluster, 1);
    return k_.finish({(schedule_.cluster_sums ? tasks : min(clusters, tasks)) * schedule_.cluster, 1, 1},
                     geometry_.shared_bytes);
  }

 private:
  int cluster_rows() const { return geometry_.w_tile.rows * schedule_.cluster; }

  /// Every role goes through the block's tasks in the same order.
  void for_each_task(const std::function<void(const WideTask&)>& body) {
    const U32 x_tiles = ceil_div(operands_.m, geometry_.y_rows), w_tiles = ceil_div(operands_.n, cluster_rows());
    const U32 steps = ceil_div(operands_.k, geometry_.step_columns);
    const int band = kBandRows / geometry_.y_rows, splits = schedule_.splits;
    const U32 tasks = (x_tiles * w_tiles * splits).at_most(1 << 30);
    const auto run = [&](const U32& index) {
      const U32 tile = index / splits, split = index % splits;
      const auto [x_tile, w_tile] = tile::in_bands(tile, x_tiles, w_tiles, band);
      body({.w_tile = w_tile * schedule_.cluster + k_.block() % schedule_.cluster,
            .x_tile = x_tile,
            .split = split,
            .steps = tile::share_of(steps, split, splits)});
    };
    // A cluster adds up only once.
    if (schedule_.cluster_sums) return run(k_.block().at_most(tasks.facts().max - 1));
    k_.loop("tasks", {k_.block() / schedule_.cluster, tasks, k_.blocks() / schedule_.cluster}, run);
  }

  void produce(const tile::Ring& w_ring, const tile::Ring& x_ring, const U32& warp) {
    if (geometry_.registers) geometry_.registers->enter_producer(k_);
    const int w_warps = geometry_.w_ring.producers, x_warps = geometry_.x_ring.producers;
    k_.when(warp < w_warps, [&] {
      k_.phase("Producers of weights, which no earlier kernel writes");
      weights_.warm_up();
      for_each_task([&](const WideTask& task) {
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
      for_each_task([&](const WideTask& task) {
        k_.loop("steps", task.steps, [&](const U32& step) {
          for (int part = 0; part < x_.parts(); ++part) {
            x_ring.fill([&](const tile::Stage& stage) { x_.copy(stage, producer, task, step, part); });
          }
        });
      });
      x_ring.finish_filling();
    });
  }

  void consume(const WideProduct::Rings& rings, const U32& consumer) {
    if (geometry_.registers) geometry_.registers->enter_consumer(k_);
    const U32 team = consumer / geometry_.consumers, warp = consumer % geometry_.consumers;
    rings.weights.join_team(team);
    rings.x.join_team(team);
    const WideProduct product{k_, plan_, operands_, weights_, x_, rings, warp};
    k_.wait_for_previous_kernel();
    k_.let_next_kernel_start();
    for_each_task([&](WideTask task) {
      task.team = team;
      task.steps = {task.steps.begin + team, task.steps.end, schedule_.teams};
      k_.phase("Consumers: multiply");
      const TileSums sums = product.multiply(task);
      k_.phase("Store the sums");
      epilogue_.store(task, warp, sums);
    });
    epilogue_.finish(warp);
  }

  const WidePlan& plan_;
  const WideSchedule& schedule_;
  const WideGeometry& geometry_;
  EntryBuilder k_;
  const LinearOperands operands_;
  const WeightTiles weights_;
  const XTiles x_;
  WideEpilogue epilogue_;
};

}  // namespace

std::vector<Launchable> emit_wide(const WidePlan& plan, const std::string& name) {
  std::vector<Launchable> steps;
  if (plan.geometry.prepared) steps.push_back(emit_preparation(plan, name + "_prepare_x"));
  steps.push_back(WideKernel{plan, name}.emit());
  if (plan.schedule.splits_in_workspace()) steps.push_back(emit_split_sum(plan, name + "_add_splits"));
  return steps;
}

}  // namespace ptxgen::emitters
