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
    4.52e+06,  // kMemoryRate
    4.6e+04,   // kLinkRate
    0.505,     // kMemoryLatency
    0.213,     // kFill
    0.0121,    // kBulkCopy
    0.0174,    // kWarpCopy
    0.0201,    // kXLinkShare
    0.593,     // kStart
    0.00104,   // kXLatency
    1.42e-05,  // kXDelayPerByteInFlight
    0.016,     // kXDelayPerProducer
    2.94e+05,  // kFirstXRate
    18.2,      // kQ8Scatter
    0.262,     // kDecodeFp8
    0.19,      // kDecodeFp4
    0.174,     // kDecodeQ4K
    0.124,     // kDecodeIntegers
    0.0403,    // kMultiply
    0.00762,   // kScale
    0.0915,    // kPrepare
    0.00963,   // kPrepareBf16Run
    0.0132,    // kPrepareF32Run
    0.0091,    // kPrepareQ8Run
    0.588,     // kStalls
    0.214,     // kSchedulerShare
    0.16,      // kReduce
    0.000239,  // kReducePerSum
    4.84e-05,  // kWarp
    0.0416,    // kOverlapSaving
    0.0307,    // kOverlapSavingPerXRow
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
  const int own_runs = kStepGroups / x_.packed_groups;
  const std::int64_t bands = ceil_div(geometry_.batches * geometry_.bands, kTypicalSms);
  own_runs_ = own_runs;
  scaled_runs_ = (plane ? plane->columns > kGroupColumns : decode_ == kDecodeFp8) ? 0 : own_runs;
  bands_ = static_cast<double>(bands * geometry_.planes);
  // A panel also ends where a batch does.
  const std::int64_t batch_ends = kTypicalSms % geometry_.batches == 0 ? 0 : ceil_div(geometry_.batches, kTypicalSms);
  panels_ = static_cast<double>(std::min(ceil_div(bands, schedule.panel_bands) + batch_ends, bands));
  x_loads_ = geometry_.chunks == 1 && schedule.prefetch_x ? 1 : panels_ * geometry_.chunks;

  const auto row_bytes = static_cast<double>(bytes_of(info(problem.weight.kind).codes, problem.k.max));
  all_weight_bytes_ = row_bytes * static_cast<double>(problem.n.max * geometry_.planes) * matrices_in_use(problem);
  block_weight_bytes_ = row_bytes * bands_ * geometry_.band_rows;
  overlaps_ = target.sm >= 90 && !routed_ && fits_twice(problem, schedule, geometry_);
}

double SkinnyWorkload::microseconds(const Costs& costs) const {
  const double reduce =
      costs[kReduce] + costs[kReducePerSum] * schedule_.x_rows * schedule_.panel_bands * tile::kMmaRows;
  return slower(consumers_time(costs, reduce), producers_time(costs) + reduce) +
         costs[kWarp] * (geometry_.consumers + schedule_.producers) -
         (overlaps_ ? costs[kOverlapSaving] + costs[kOverlapSavingPerXRow] * schedule_.x_rows : 0);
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
  const double load = costs[kXLatency] +
                      costs[kXDelayPerProducer] * std::min(schedule_.producers, 2) * (schedule_.x_rows - 1) +
                      costs[kXDelayPerByteInFlight] * schedule_.in_flight * geometry_.ring.stage_bytes *
                          x_.column_tiles * x_.column_tiles;

  const double later_chunk = !schedule_.prefetch_x ? work + load : x_loads_ == 1 ? work : overlapped(work, load);
  return costs[kStart] + x_chunk_bytes(costs) / costs[kFirstXRate] + load + work +
         (panels_ * geometry_.chunks - 1) * later_chunk + panels_ * reduce;
}

double SkinnyWorkload::producers_time(const Costs& costs) const {
  const tile::RingShape& ring = geometry_.ring;
  const double fills = bands_ * geometry_.chunks;
  const double copies =
      ring.bulk_copies ? costs[kBulkCopy] * (geometry_.chunks == 1 && geometry_.codes.row_bytes == geometry_.chunk_bytes
                                                 ? geometry_.codes.strips
                                                 : geometry_.band_rows)
                       : costs[kWarpCopy] * ring.stage_bytes / (dsl::kWarpSize * tile::Stage::kPieceBytes);
  const double round_trip = costs[kMemoryLatency] + ring.stage_bytes / costs[kLinkRate];

  const double by_bandwidth =
      slower(all_weight_bytes_ / costs[kMemoryRate],
             (block_weight_bytes_ + costs[kXLinkShare] * x_loads_ * x_chunk_bytes(costs)) / costs[kLinkRate]);
  const double by_issue = fills * slower(costs[kFill] + copies / ring.producers, round_trip / ring.in_flight);
  const double by_free_stages = std::max(fills - ring.stages, 0.0) * (round_trip + tile_time(costs)) / ring.stages;
  // With routing, nothing is copied until the previous kernel has ended and an id has come.
  const double start = routed_ ? costs[kStart] + round_trip : costs[kLaunch];
  return start + slower(slower(by_bandwidth, by_issue), by_free_stages);
}

}  // namespace ptxgen::emitters
