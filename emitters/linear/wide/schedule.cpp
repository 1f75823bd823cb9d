#include "emitters/linear/wide/schedule.hpp"

#include "emitters/linear/plane_stream.hpp"
#include "emitters/linear/wide/pipelined/schedule.hpp"

namespace ptxgen::emitters {
namespace {

using tile::ceil_div;
using tile::kSwizzleBytes;
using tile::kSwizzlePeriod;

/// The steps of a run, or 0 if a task needs only one.
int run_steps_of(const LinearProblem& problem, const WideRoute& route, const WideSchedule& schedule) {
  const int steps = route.run_columns / route.step_columns;
  return ceil_div(ceil_div(problem.k.max, route.step_columns),
                  schedule.cluster_sums ? schedule.splits * schedule.teams : 1) > steps
             ? steps
             : 0;
}

int sum_tiles_of(const LinearProblem& problem, const WideRoute& route, const WideSchedule& schedule) {
  return schedule.row_tiles * (route.pairs_branches ? 1 : problem.branches());
}

/// Lanes that copy keep addresses, which tensor copies do not need.
int producer_registers(const WideRoute& route) {
  if (!route.maps_w) return 72;
  return route.gathered ? 56 : 40;
}

}  // namespace

int registers_needed(const LinearProblem& problem, const WideRoute& route, const WideSchedule& schedule) {
  const int sums = schedule.width / 2, tiles = sum_tiles_of(problem, route, schedule);
  const int totals = tiles * sums * (run_steps_of(problem, route, schedule) != 0 ? 2 : 1);
  if (route.bytes()) return totals + sums + 40;
  if (route.product == WideRoute::Product::StoredFloats) return totals + 40 + (route.has_units ? sums / 2 : 0);

  const DecoderTraits traits = make_decoder(problem.weight)->traits();
  // Gathered rows have their places in y looked up, beside any operands of the stages.
  int epilogue = route.gathered ? 8 * route.x_parts : 0;
  for (const StageOperand& operand : stage_operands(problem)) {
    const bool like_y = operand.shape == StageOperand::Shape::Output;
    if (route.gathered) epilogue += tiles * (like_y ? sums / 2 : 12);
    if (!route.gathered && !route.maps_w && like_y) epilogue += tiles * sums / 8;
  }
  if (schedule.cluster_sums && route.pairs_branches) epilogue += sums / 2;
  const int second_loop = schedule.narrow_width == 0 ? 0 : 20 * (schedule.splits_last_wave() ? tiles : 1);
  const int guard = route.type == dsl::Type::F16 ? 4 * tiles + (route.gathered ? 4 : 0) : 0;
  // There ptxas works out the scales and offsets of both tiles ahead of their MMAs.
  const int offsets = route.gathered && schedule.shuffled && tiles > 1 && traits.offsets_vary ? 32 : 0;
  return totals + epilogue + second_loop + guard + offsets + tiles * traits.whole_registers + 60;
}

int registers_at_launch(const WideSchedule& schedule) {
  return tile::registers_available((schedule.warpgroups * schedule.teams + 1) * tile::kWarpgroupWarps *
                                   schedule.residents);
}

// Tuning files have the first two under these names.
Settings settings_of(WideSchedule& s) {
  return {{"columns", &s.width},       {"groups", &s.warpgroups},         {"row_tiles", &s.row_tiles},
          {"splits", &s.splits},       {"w_stages", &s.w_stages},         {"x_stages", &s.x_stages},
          {"x_boxes", &s.x_boxes},     {"store_rows", &s.store_rows},     {"cluster", &s.cluster},
          {"residents", &s.residents}, {"cluster_sums", &s.cluster_sums}, {"swapped", &s.swapped},
          {"teams", &s.teams},         {"shuffled", &s.shuffled},         {"lead", &s.lead},
          {"in_flight", &s.in_flight}, {"narrow_width", &s.narrow_width}, {"unlisted", &s.unlisted},
          {"x_warps", &s.x_warps},     {"integers", &s.integers}};
}

WideGeometry::WideGeometry(const LinearProblem& problem, const WideRoute& route, const WideSchedule& schedule)
    : WideRoute(route),
      consumers(schedule.warpgroups * tile::kWarpgroupWarps),
      threads((consumers * schedule.teams + tile::kWarpgroupWarps) * dsl::kWarpSize),
      branches(problem.branches()),
      sum_tiles(sum_tiles_of(problem, route, schedule)),
      part_bytes(consumers * sum_tiles * tile::kMmaRows * schedule.width * 4),
      run_steps(run_steps_of(problem, route, schedule)),
      recipe(*make_decoder(problem.weight), {.use = {type, schedule.shuffled, block_scaling},
                                             .step_columns = step_columns,
                                             .row_sums = schedule.warp_width(),
                                             .bare = scales_sums,
                                             .any_range = problem.is_exact()}),
      w_tile{schedule.swapped ? schedule.width : schedule.mma_rows() / (pairs_branches ? 2 : 1), tile_bytes},
      x_box{schedule.swapped ? schedule.mma_rows() : schedule.width, kSwizzleBytes} {
  prepared = prepared || schedule.shuffled;
  y_rows = x_box.rows / x_parts;
  const int y_bytes = bytes_of(problem.output, schedule.swapped ? w_tile.rows : w_tile.rows / schedule.warpgroups);
  y_boxes = {schedule.store_rows, y_bytes, tile::Panels::width_for(y_bytes)};

  if (pipelined) {
    plan_pipeline(problem, schedule);
    return;
  }
  plan_weight_ring(problem, schedule);
  plan_x_ring(schedule);
  plan_shared_memory(problem, schedule);
  plan_registers(problem, schedule);
}

tile::Allocator WideGeometry::plan_weight_stage(const LinearProblem& problem) {
  tile::Allocator w_stage;
  w_stage.allocate(branches * w_tile.bytes());
  planes = streamed_planes(problem, w_tile.rows, step_columns, 2);
  for (StreamedPlane& plane : planes) plane.region = w_stage.allocate(branches * plane.lines.bytes());
  return w_stage;
}

void WideGeometry::plan_weight_ring(const LinearProblem& problem, const WideSchedule& schedule) {
  const tile::Allocator w_stage = plan_weight_stage(problem);
  w_ring = {.stages = schedule.w_stages,
            .stage_bytes = w_stage.bytes(kSwizzlePeriod),
            .producers = maps_w ? 1 : tile::kWarpgroupWarps - x_producers(),
            .consumers = consumers,
            .bulk_copies = maps_w,
            .lane_copies = pieces_w && (!maps_w || !planes.empty()),
            .in_flight = schedule.in_flight != 0 ? schedule.in_flight : schedule.w_stages,
            .lane_stores = !pieces_w,
            .teams = schedule.teams};
}

void WideGeometry::plan_x_ring(const WideSchedule& schedule) {
  const bool stages_x_scales = scales_sums && !schedule.swapped;
  tile::Allocator x_stage;
  x_stage.allocate(schedule.x_boxes * x_box.bytes());
  x_scales_in_stage = x_stage.allocate(stages_x_scales ? step_columns / span_columns * schedule.width * 4 : 0);
  x_ring = {.stages = schedule.x_stages,
            .stage_bytes = x_stage.bytes(kSwizzlePeriod),
            .producers = x_producers(),
            .consumers = consumers,
            .bulk_copies = maps_x(),
            .lane_copies = !maps_x() || stages_x_scales,
            .blocks = schedule.cluster,
            .teams = schedule.teams};
}

void WideGeometry::plan_shared_memory(const LinearProblem& problem, const WideSchedule& schedule) {
  tile::Allocator shared;
  y_region = shared.allocate(schedule.warpgroups * y_boxes.bytes(), kSwizzlePeriod);
  x_region = shared.allocate(x_ring.bytes(), kSwizzlePeriod);
  w_region = shared.allocate(w_ring.bytes(), kSwizzlePeriod);
  if (schedule.cluster_sums) {
    cluster_sum = {schedule.teams, consumers, sum_tiles * schedule.width / 2};
    cluster_region = shared.allocate(cluster_sum.bytes());
  }
  codebook_region = shared.allocate(make_decoder(problem.weight)->traits().codebook_bytes());
  shared_bytes = shared.bytes();
}

void WideGeometry::plan_registers(const LinearProblem& problem, const WideSchedule& schedule) {
  // Wider MMAs hide the loads anyway.
  const bool gains_by_fetching = product == Product::Decoded && schedule.width <= 64 && !schedule.shuffled;
  const int needed = registers_needed(problem, *this, schedule);
  const bool gains_by_alternating = bytes() && !schedule.swapped && sum_tiles * step_columns > span_columns;
  const int wanted = needed + (gains_by_fetching ? step_bytes * kSegmentColumns / step_columns : 0) +
                     (gains_by_alternating ? schedule.width / 2 : 0);
  consumer_registers = registers_at_launch(schedule);
  const tile::RegisterSplit split{consumer_registers, schedule.warpgroups * schedule.teams, producer_registers(*this)};
  if (std::min(wanted, split.consumer) > consumer_registers) {
    registers = split;
    consumer_registers = split.consumer;
  }
  fetches_ahead = gains_by_fetching && wanted <= consumer_registers;
  alternates_sums = gains_by_alternating && wanted <= consumer_registers;
}

}  // namespace ptxgen::emitters
