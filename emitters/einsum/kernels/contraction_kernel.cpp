#include "emitters/einsum/kernels/contraction_kernel.hpp"

#include "emitters/einsum/kernels/box_store.hpp"
#include "emitters/einsum/kernels/tile_product.hpp"
#include "emitters/kit/scalars.hpp"
#include "ir/tile/tasks.hpp"
#include "ir/tile/tile_store.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;
using model::Expr;

constexpr int kConsumersBarrier = 1;

class ContractionKernel {
 public:
  ContractionKernel(const model::Kernel& interface, const std::string& name, const IndexProgram& program,
                    const ContractionSchedule& schedule, const Card& card)
      : program_(program),
        schedule_(schedule),
        geometry_(geometry_of(program, schedule, card).value()),
        k_(interface, name, card.target, geometry_.threads()),
        space_(k_, program, schedule.splits),
        rows_(space_.counter("row_tiles", schedule.order.rows)),
        columns_(space_.counter("column_tiles", schedule.order.columns)),
        rest_(space_.counter("other_tiles", schedule.order.rest)),
        steps_(space_.counter("steps", tile_order(program, schedule.contraction.depth, schedule.depth))),
        a_(k_, space_, geometry_.a),
        b_(k_, space_, geometry_.b),
        out_(k_, space_, geometry_.out),
        results_(k_, program, space_.tensors()) {}

  Launchable emit() {
    k_.set_blocks_per_sm(geometry_.residents);
    geometry_.pipelined ? run_pipeline() : run_ring();
    return k_.finish({min(Expr::sm_count() * geometry_.residents, task_count(program_, schedule_).expr()), 1, 1},
                     geometry_.shared_bytes);
  }

 private:
  struct Task {
    Position corner;
    U32 split;
    Range steps;
  };

  Ptr shared() { return k_.shared_memory(tile::kSwizzlePeriod); }

  void run_ring() {
    k_.phase("Set up the ring");
    const tile::Ring ring{k_, geometry_.ring, geometry_.ring_region.in(shared())};
    k_.block_barrier();
    k_.wait_for_previous_kernel();
    k_.let_next_kernel_start();
    k_.warp_roles({{geometry_.consumers(), [&](const U32& warp) { consume(ring, warp); }},
                   {k_.threads() / kWarpSize - geometry_.consumers(), [&](const U32& warp) { produce(ring, warp); }}});
  }

  void run_pipeline() {
    const U32 warp = k_.warp();
    const TileProduct product{k_, schedule_, geometry_, a_, b_, warp};
    k_.wait_for_previous_kernel();
    k_.let_next_kernel_start();
    for_each_task([&](const Task& task) {
      k_.phase("Copy and multiply");
      const auto copies = [&](const Ptr& stage, const U32& step, int /*turn*/) {
        Position corner = task.corner;
        steps_.place(step, corner);
        tile::LaneCopies all = a_.lane_copies(stage, corner, k_.thread(), k_.threads());
        append(all, b_.lane_copies(stage, corner, k_.thread(), k_.threads()));
        return all;
      };
      tile::Pipeline pipeline{k_, {{shared(), geometry_.ring.stages, geometry_.ring.stage_bytes, true, copies}}};
      store(task, warp, product.multiply(pipeline, task.steps));
      k_.block_barrier();  // the sums lay where the next task's stages do
    });
  }

  /// Both roles go through the block's tasks in the same order.
  void for_each_task(const std::function<void(const Task&)>& body) {
    const U32 banded = (rows_.count() * columns_.count()).at_most(kMostTileIndex);
    const U32 tasks = (banded * rest_.count() * schedule_.splits).at_most(kMostTileIndex);
    k_.loop("tasks", {k_.block(), tasks, k_.blocks()}, [&](const U32& index) {
      const U32 tile = index / schedule_.splits, split = index % schedule_.splits;
      Task task{space_.origin(), split, tile::share_of(steps_.count(), split, schedule_.splits)};
      const bool has_rest = !rest_.count().is(1);
      const auto [row, column] = tile::in_bands(has_rest ? tile % banded : Value{tile}, rows_.count(), columns_.count(),
                                                TaskOrder::kBandTiles);
      rows_.place(row, task.corner);
      columns_.place(column, task.corner);
      if (has_rest) rest_.place(tile / banded, task.corner);
      body(task);
    });
  }

  void produce(const tile::Ring& ring, const U32& warp) {
    if (geometry_.registers) {
      geometry_.registers->enter_producer(k_);
      ring.restart();
    }
    k_.when(warp < geometry_.ring.producers, [&] {
      k_.phase("Producers");
      for_each_task([&](Task task) {
        k_.loop("steps", task.steps, [&](const U32& step) {
          steps_.place(step, task.corner);
          ring.fill(
              [&](const tile::Stage& stage) { fill(stage, task.corner, warp.at_most(geometry_.ring.producers - 1)); });
        });
      });
      ring.finish_filling();
    });
  }

  void fill(const tile::Stage& stage, const Position& corner, const U32& warp) {
    const auto by_maps = [&] {
      stage.expect_tensors(a_.mapped_bytes() + b_.mapped_bytes(), [&] {
        for (const BoxCopies* operand : {&a_, &b_}) operand->load_by_map(stage, corner);
      });
    };
    if (geometry_.ring.bulk_copies) k_.either(warp == 0, by_maps, [&] { stage.expect_tensors(0, [] {}); });
    for (const BoxCopies* operand : {&a_, &b_})
      stage.copy(
          operand->lane_copies(stage.memory(), corner, k_.thread() % tile::kWarpgroupThreads, tile::kWarpgroupThreads));
  }

  void consume(const tile::Ring& ring, const U32& warp) {
    if (geometry_.registers) {
      geometry_.registers->enter_consumer(k_);
      ring.restart();
    }
    const TileProduct product{k_, schedule_, geometry_, a_, b_, warp};
    for_each_task([&](const Task& task) {
      k_.phase("Consumers: multiply");
      store(task, warp, product.multiply(ring, task.steps));
    });
    tile_store(warp).finish();
  }

  tile::TileStore tile_store(const U32& warp) {
    return {k_, kConsumersBarrier, geometry_.consumers() * kWarpSize, warp, geometry_.out.by_tensor_map};
  }

  void store(const Task& task, const U32& warp, const tile::Accumulator& sums) {
    k_.phase("Store the sums");
    const tile::TileStore out = tile_store(warp);
    const model::Element staged = geometry_.out.element;
    const auto narrowed = [&](const tile::Accumulator::Sum& sum) {
      return converted(sum.value, geometry_.sum, staged);
    };
    out.store(
        [&] { store_sums(k_, sums.map(narrowed), out_.matrix(shared()), staged); },
        [&] { out.by_tensor_copies ? out_.store_by_map(shared(), task.corner) : store_by_lanes(task, out.threads); });
  }

  void store_by_lanes(const Task& task, int threads) {
    const StagedBox staged{schedule_.rows + schedule_.columns,
                           {{geometry_.out.element}, geometry_.sum},
                           [&](const Position& position) { return out_.place_of(shared(), position); },
                           geometry_.stages_results,
                           schedule_.contraction.factors};
    const Ptr out = space_.output_address(task.corner, task.split);
    store_box(space_, staged, geometry_.out.view, task.corner, out, results_, k_.thread().at_most(threads - 1),
              threads);
  }

  const IndexProgram& program_;
  const ContractionSchedule& schedule_;
  const ContractionGeometry geometry_;
  EntryBuilder k_;
  TileSpace space_;
  const TileSpace::Counter rows_, columns_, rest_, steps_;
  const BoxCopies a_, b_, out_;
  const Results results_;
};

}  // namespace

Launchable emit_contraction(const model::Kernel& interface, const std::string& name, const IndexProgram& program,
                            const ContractionSchedule& schedule, const Card& card) {
  return ContractionKernel{interface, name, program, schedule, card}.emit();
}

}  // namespace ptxgen::emitters
