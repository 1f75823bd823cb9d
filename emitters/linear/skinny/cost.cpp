// Producers and consumers run side by side, and the slower path sets the time.
#include "emitters/linear/skinny/cost.hpp"

#include <algorithm>
#include <cmath>

#include "emitters/formats/activations.hpp"
#include "emitters/formats/decoder.hpp"
#include "emitters/kit/overlap.hpp"
#include "emitters/linear/routing_odds.hpp"
#include "ptxgen/tile/mma.hpp"

namespace ptxgen::emitters {

namespace {

using model::Element;
using tile::ceil_div;

constexpr int kSchedulers = 4;

}  // namespace

SkinnyWorkload::SkinnyWorkload(const LinearProblem& problem, const SkinnySchedule& schedule, const Card& card)
    : card_(&card),
      schedule_(schedule),
      geometry_(problem, schedule, card.target),
      x_(problem, schedule.x_rows),
      input_(problem.input),
      routed_(problem.routed()) {
  const DecoderTraits traits = make_decoder(problem.weight)->traits();
  effort_ = is_q8_1(input_) ? traits.effort.bytes : traits.effort.codes;
  const int clusters = card.sms / schedule.splits;
  const int own_runs = kStepSegments / x_.packed_segments;
  const std::int64_t bands = ceil_div(geometry_.batches * geometry_.bands, clusters);
  own_runs_ = own_runs;
  scale_per_half_ = traits.scale_per_half();
  scaled_runs_ = traits.scale_columns > kSegmentColumns ? 0 : own_runs;
  bands_ = static_cast<double>(bands * geometry_.branches);
  // A panel also ends where a batch does.
  const std::int64_t batch_ends = clusters % geometry_.batches == 0 ? 0 : ceil_div(geometry_.batches, clusters);
  panels_ = static_cast<double>(std::min(ceil_div(bands, schedule.panel_bands) + batch_ends, bands));
  x_loads_ = geometry_.chunks == 1 && schedule.prefetch_x ? 1 : panels_ * geometry_.chunks;

  const auto row_bytes = static_cast<double>(bytes_of(info(problem.weight.kind).codes, problem.k.max));
  all_weight_bytes_ = row_bytes * static_cast<double>(problem.n.max * geometry_.branches) * matrices_in_use(problem);
  block_weight_bytes_ = row_bytes * bands_ * geometry_.band_rows / schedule.splits;
  // Memory is read in pairs of sectors, of which a narrow band of k-major codes may use only part.
  if (streams_codes(problem.weight)) {
    const model::Plane& codes = geometry_.planes.front().plane;
    block_weight_bytes_ *=
        std::max(1.0, 64.0 / bytes_of(codes.element, geometry_.band_rows / static_cast<int>(codes.rows)));
  }
  overlaps_ = fits_twice(problem, schedule, geometry_, card);
}

double SkinnyWorkload::microseconds(const Costs& costs) const {
  const double reduce = costs.reduce +
                        costs.reduce_per_sum * schedule_.x_rows * schedule_.panel_bands * tile::kMmaRows +
                        (schedule_.splits > 1 ? costs.cluster_sum : 0);
  const double start = costs.warp * (geometry_.consumers + schedule_.producers) +
                       costs.first_issue_share * issue_time(costs) / std::sqrt(bands_ * geometry_.chunks);
  const double time = start + slower(consumers_time(costs, reduce), producers_time(costs) + reduce);
  if (overlaps_) return time - (costs.overlap_saving + costs.overlap_saving_per_x_row * schedule_.x_rows);
  return time + (schedule_.splits > 1 ? costs.cluster_start : 0);
}

double SkinnyWorkload::x_chunk_bytes(const Costs& costs) const {
  return schedule_.x_rows * bytes_of(input_, geometry_.chunk_columns) * (is_q8_1(input_) ? costs.q8_scatter : 1);
}

/// How many times its own instructions a warp takes: it shares a scheduler, or stalls if it is alone.
double SkinnyWorkload::crowding(const Costs& costs) const {
  const double busiest = ceil_div(geometry_.consumers, kSchedulers),
               average = double{1} * geometry_.consumers / kSchedulers;
  return std::sqrt(square(busiest + std::min(costs.scheduler_share, 1.0) * (average - busiest)) + costs.stalls);
}

double SkinnyWorkload::tile_time(const Costs& costs) const {
  return crowding(costs) * (effort_ * (is_q8_1(input_) ? costs.decode_integers : costs.decode) +
                            x_.column_tiles * (x_.passes * costs.multiply +
                                               scaled_runs_ * (scale_per_half_ ? costs.scale_halves : costs.scale)));
}

double SkinnyWorkload::consumers_time(const Costs& costs, double reduce) const {
  double per_run = 0;
  if (input_ == Element::BF16) per_run = costs.prepare_bf16_run;
  if (input_ == Element::F32) per_run = std::max(x_.parts, 2) * costs.prepare_f32_run;
  if (is_q8_1(input_)) per_run = costs.prepare_q8_run;
  const double prepare = crowding(costs) * x_.column_tiles * (costs.prepare + own_runs_ * per_run);
  const double work = prepare + bands_ / panels_ * tile_time(costs);
  // Twice the rows are twice the loads, and leave less work behind which to hide them.
  const double load = costs.x_latency + costs.x_delay_per_producer * schedule_.producers * (schedule_.x_rows - 1) +
                      costs.x_delay_per_byte_in_flight * schedule_.in_flight * geometry_.ring.stage_bytes *
                          x_.column_tiles * x_.column_tiles;

  const double with_prefetch = x_loads_ == 1 ? work : overlapped(work, load);
  const double later_chunk = schedule_.prefetch_x ? with_prefetch : work + load;
  return costs.start + x_chunk_bytes(costs) / costs.first_x_rate + load + work +
         (panels_ * geometry_.chunks - 1) * later_chunk + panels_ * reduce;
}

/// What one producer takes to start its copies of a stage.
double SkinnyWorkload::issue_time(const Costs& costs) const {
  const tile::RingShape& ring = geometry_.ring;
  const bool whole_rows = geometry_.steps <= schedule_.k_warps && geometry_.codes.row_bytes == geometry_.chunk_bytes;
  const double copies = ring.bulk_copies ? costs.bulk_copy * (whole_rows ? geometry_.codes.strips : geometry_.band_rows)
                                         : costs.warp_copy * ring.stage_bytes / (dsl::kWarpSize * tile::kPieceBytes);
  return copies / ring.producers;
}

double SkinnyWorkload::producers_time(const Costs& costs) const {
  const tile::RingShape& ring = geometry_.ring;
  const double fills = bands_ * geometry_.chunks;
  const double round_trip = costs.memory_latency + ring.stage_bytes / costs.link_rate;

  const double by_bandwidth =
      slower(all_weight_bytes_ / costs.memory_rate,
             (block_weight_bytes_ + costs.x_link_share * x_loads_ * x_chunk_bytes(costs)) / costs.link_rate);
  const double by_issue = fills * slower(costs.fill + issue_time(costs), round_trip / ring.in_flight);
  const double by_free_stages = std::max(fills - ring.stages, 0.0) * (round_trip + tile_time(costs)) / ring.stages;
  // With routing, nothing is copied until the previous kernel has ended and an id has come.
  const double start = routed_ ? costs.start + round_trip : costs.launch;
  const double streaming = slower(slower(by_bandwidth, by_issue), by_free_stages);
  // Beside the previous launch, a ring that holds everything is filled while memory would idle.
  return start + streaming * (overlaps_ && fills <= ring.stages ? costs.share_after_overlap : 1);
}

}  // namespace ptxgen::emitters
