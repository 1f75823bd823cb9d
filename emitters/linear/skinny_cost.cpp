// Producers and consumers run side by side, and the slower path sets the time.
#include "emitters/linear/skinny_cost.hpp"

#include <algorithm>
#include <cmath>

#include "emitters/formats/activations.hpp"
#include "emitters/linear/candidates.hpp"
#include "emitters/linear/overlap.hpp"
#include "emitters/linear/routing_odds.hpp"
#include "ir/tile/mma.hpp"

namespace ptxgen::emitters {

const SkinnyWorkload::Costs SkinnyWorkload::kFitted{
    0.00269,   // kLaunch
    4.87e+06,  // kMemoryRate
    5.04e+04,  // kLinkRate
    0.504,     // kMemoryLatency
    0.288,     // kFill
    0.0156,    // kBulkCopy
    0.0174,    // kWarpCopy
    0.0201,    // kXLinkShare
    0.629,     // kStart
    0.045,     // kXLatency
    6.3e-06,   // kXDelayPerByteInFlight
    0.00341,   // kXDelayPerProducer
    4.67e+05,  // kFirstXRate
    13,        // kQ8Scatter
    0.286,     // kDecodeFp8
    0.225,     // kDecodeFp4
    0.2,       // kDecodeQ4K
    0.165,     // kDecodeIntegers
    0.0194,    // kMultiply
    0.00346,   // kScale
    0.0806,    // kPrepare
    0.0193,    // kPrepareBf16Run
    0.0129,    // kPrepareF32Run
    0.0226,    // kPrepareQ8Run
    0.955,     // kStalls
    0.335,     // kSchedulerShare
    0.173,     // kReduce
    9.72e-05,  // kReducePerSum
    0.00534,   // kWarp
    0.147,     // kOverlapSaving
    0.0472,    // kOverlapSavingPerXRow
    0.265,     // kClusterSum
    0.126,     // kClusterStart
    0.694,     // kShareAfterOverlap
    0.9,       // kFirstIssueShare
};

namespace {

using model::Element;
using tile::ceil_div;

constexpr int kSchedulers = 4;

SkinnyWorkload::Cost decode_cost(const LinearProblem& problem) {
  using enum SkinnyWorkload::Cost;
  if (is_q8_1(problem.input)) return kDecodeIntegers;
  if (info(problem.weight.kind).codes == Element::E4M3 || problem.has_float_weights()) return kDecodeFp8;
  return problem.weight.kind == model::WeightKind::Fp4Planar ? kDecodeFp4 : kDecodeQ4K;
}

}  // namespace

SkinnyWorkload::SkinnyWorkload(const LinearProblem& problem, const SkinnySchedule& schedule, const ptx::Target& target)
    : schedule_(schedule),
      geometry_(problem, schedule, target),
      x_(problem, schedule.x_rows),
      input_(problem.input),
      decode_(decode_cost(problem)),
      decode_share_(decode_beside_q4_k(problem.weight.kind)),
      routed_(problem.routed()) {
  const auto& plane = problem.weight.scales;
  const int clusters = kTypicalSms / schedule.splits;
  const int own_runs = kStepGroups / x_.packed_groups;
  const std::int64_t bands = ceil_div(geometry_.batches * geometry_.bands, clusters);
  own_runs_ = own_runs;
  scaled_runs_ = (plane ? plane->columns > kGroupColumns : decode_ == kDecodeFp8) ? 0 : own_runs;
  bands_ = static_cast<double>(bands * geometry_.planes);
  // A panel also ends where a batch does.
  const std::int64_t batch_ends = clusters % geometry_.batches == 0 ? 0 : ceil_div(geometry_.batches, clusters);
  panels_ = static_cast<double>(std::min(ceil_div(bands, schedule.panel_bands) + batch_ends, bands));
  x_loads_ = geometry_.chunks == 1 && schedule.prefetch_x ? 1 : panels_ * geometry_.chunks;

  const auto row_bytes = static_cast<double>(bytes_of(info(problem.weight.kind).codes, problem.k.max));
  all_weight_bytes_ = row_bytes * static_cast<double>(problem.n.max * geometry_.planes) * matrices_in_use(problem);
  block_weight_bytes_ = row_bytes * bands_ * geometry_.band_rows / schedule.splits;
  overlaps_ = fits_twice(problem, schedule, geometry_, target);
}

double SkinnyWorkload::microseconds(const Costs& costs) const {
  const double reduce = costs[kReduce] +
                        costs[kReducePerSum] * schedule_.x_rows * schedule_.panel_bands * tile::kMmaRows +
                        (schedule_.splits > 1 ? costs[kClusterSum] : 0);
  const double start = costs[kWarp] * (geometry_.consumers + schedule_.producers) +
                       costs[kFirstIssueShare] * issue_time(costs) / std::sqrt(bands_ * geometry_.chunks);
  const double time = start + slower(consumers_time(costs, reduce), producers_time(costs) + reduce);
  if (overlaps_) return time - (costs[kOverlapSaving] + costs[kOverlapSavingPerXRow] * schedule_.x_rows);
  return time + (schedule_.splits > 1 ? costs[kClusterStart] : 0);
}

double SkinnyWorkload::x_chunk_bytes(const Costs& costs) const {
  return schedule_.x_rows * bytes_of(input_, geometry_.chunk_columns) * (is_q8_1(input_) ? costs[kQ8Scatter] : 1);
}

/// How many times its own instructions a warp takes: it shares a scheduler, or stalls if it is alone.
double SkinnyWorkload::crowding(const Costs& costs) const {
  const double busiest = ceil_div(geometry_.consumers, kSchedulers),
               average = double{1} * geometry_.consumers / kSchedulers;
  return std::sqrt(square(busiest + std::min(costs[kSchedulerShare], 1.0) * (average - busiest)) + costs[kStalls]);
}

double SkinnyWorkload::tile_time(const Costs& costs) const {
  return crowding(costs) * (decode_share_ * costs[decode_] +
                            x_.column_tiles * (x_.passes * costs[kMultiply] + scaled_runs_ * costs[kScale]));
}

double SkinnyWorkload::consumers_time(const Costs& costs, double reduce) const {
  double per_run = 0;
  if (input_ == Element::BF16) per_run = costs[kPrepareBf16Run];
  if (input_ == Element::F32) per_run = 2 * costs[kPrepareF32Run];
  if (is_q8_1(input_)) per_run = costs[kPrepareQ8Run];
  const double prepare = crowding(costs) * x_.column_tiles * (costs[kPrepare] + own_runs_ * per_run);
  const double work = prepare + bands_ / panels_ * tile_time(costs);
  // Twice the rows are twice the loads, and leave less work behind which to hide them.
  const double load = costs[kXLatency] + costs[kXDelayPerProducer] * schedule_.producers * (schedule_.x_rows - 1) +
                      costs[kXDelayPerByteInFlight] * schedule_.in_flight * geometry_.ring.stage_bytes *
                          x_.column_tiles * x_.column_tiles;

  const double with_prefetch = x_loads_ == 1 ? work : overlapped(work, load);
  const double later_chunk = schedule_.prefetch_x ? with_prefetch : work + load;
  return costs[kStart] + x_chunk_bytes(costs) / costs[kFirstXRate] + load + work +
         (panels_ * geometry_.chunks - 1) * later_chunk + panels_ * reduce;
}

/// What one producer takes to start its copies of a stage.
double SkinnyWorkload::issue_time(const Costs& costs) const {
  const tile::RingShape& ring = geometry_.ring;
  const bool whole_rows = geometry_.steps <= schedule_.k_warps && geometry_.codes.row_bytes == geometry_.chunk_bytes;
  const double copies = ring.bulk_copies
                            ? costs[kBulkCopy] * (whole_rows ? geometry_.codes.strips : geometry_.band_rows)
                            : costs[kWarpCopy] * ring.stage_bytes / (dsl::kWarpSize * tile::Stage::kPieceBytes);
  return copies / ring.producers;
}

double SkinnyWorkload::producers_time(const Costs& costs) const {
  const tile::RingShape& ring = geometry_.ring;
  const double fills = bands_ * geometry_.chunks;
  const double round_trip = costs[kMemoryLatency] + ring.stage_bytes / costs[kLinkRate];

  const double by_bandwidth =
      slower(all_weight_bytes_ / costs[kMemoryRate],
             (block_weight_bytes_ + costs[kXLinkShare] * x_loads_ * x_chunk_bytes(costs)) / costs[kLinkRate]);
  const double by_issue = fills * slower(costs[kFill] + issue_time(costs), round_trip / ring.in_flight);
  const double by_free_stages = std::max(fills - ring.stages, 0.0) * (round_trip + tile_time(costs)) / ring.stages;
  // With routing, nothing is copied until the previous kernel has ended and an id has come.
  const double start = routed_ ? costs[kStart] + round_trip : costs[kLaunch];
  const double streaming = slower(slower(by_bandwidth, by_issue), by_free_stages);
  // Beside the previous launch, a ring that holds everything is filled while memory would idle.
  return start + streaming * (overlaps_ && fills <= ring.stages ? costs[kShareAfterOverlap] : 1);
}

}  // namespace ptxgen::emitters
