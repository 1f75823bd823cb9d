#include "emitters/linear/wide/pipelined/cost.hpp"

#include <algorithm>

#include "emitters/kit/overlap.hpp"
#include "emitters/linear/wide/pipelined/schedule.hpp"

namespace ptxgen::emitters {
namespace {

constexpr double kWarpSchedulers = 4, kSharedBytesInCycle = 128, kFullLanes = 128;
constexpr double kSegmentProducts = tile::kMmaRows * tile::kMmaColumns * kSegmentColumns;

}  // namespace

PipelineWorkload::PipelineWorkload(const LinearProblem& problem, const WideRoute& route, const WideSchedule& schedule,
                                   const Card& card)
    : WideWork(problem, route, schedule, card) {
  route.has_byte_x() ? count_bytes(problem) : count_halves(problem);
  const double x_bytes = x_stages_in_step(route, schedule) * geometry_.x_ring.stage_bytes;
  const double warp_bytes = (geometry_.w_ring.stage_bytes + x_bytes) * dsl::kWarpSize / geometry_.threads;
  counts_.copies = warp_bytes / (dsl::kWarpSize * tile::kPieceBytes);
  // A warp reads its share of x once. Of the weights, a quad's lanes may each read the same bytes.
  const double read_weights = geometry_.sum_tiles * tile::kMmaRows * std::max(route.step_bytes, route.step_columns);
  counts_.shared_cycles = (warp_bytes + x_bytes / schedule.x_warps + read_weights) / kSharedBytesInCycle;
}

void PipelineWorkload::count_halves(const LinearProblem& problem) {
  const WideGeometry& g = geometry_;
  const double segments = 1.0 * g.step_columns / kSegmentColumns,
               columns = 1.0 * schedule_.warp_width() / tile::kMmaColumns;
  const double products = g.sum_tiles * columns * segments * make_decoder(problem.weight)->parts(g.type);
  counts_.tensor_cycles = products * kSegmentProducts * kWarpSchedulers / card_->rates.warp_products;
  counts_.mmas = 2 * products;
  counts_.loads = (columns + 2 * g.sum_tiles) * segments;
  counts_.decoding = g.sum_tiles * segments * 8 * effort_;
  if (g.scales_sums) counts_.scaling = 8 * g.sum_tiles * columns * g.step_columns / g.span_columns;
}

void PipelineWorkload::count_bytes(const LinearProblem& problem) {
  const WideGeometry& g = geometry_;
  const Rates& rates = card_->rates;
  const DecoderTraits traits = make_decoder(problem.weight)->traits();
  const double segments = 1.0 * g.step_columns / kSegmentColumns,
               columns = 1.0 * schedule_.warp_width() / tile::kMmaColumns;
  const double fragments = g.sum_tiles * columns, pieces = traits.scale_per_half() ? 2 : 1;
  const double spans = g.integers() ? 1.0 * g.step_columns / g.span_columns : segments / 2;
  counts_.tensor_cycles = fragments * segments * kSegmentProducts * kWarpSchedulers /
                          (g.integers() ? rates.integer_products : rates.small_float_products);
  counts_.mmas = fragments * segments * pieces;
  counts_.loads = columns * (segments / 2 + spans);
  counts_.byte_fragments = g.sum_tiles * segments * traits.effort.bytes;
  counts_.scaling = fragments * spans * (g.by_multiples ? 12 : 8 * pieces) * (g.summed_columns != 0 ? 1.5 : 1);
  if (!g.by_multiples) return;
  counts_.multiples = 4 * counts_.mmas;
  if (g.summed_columns != 0)
    counts_.tensor_cycles += fragments * kSegmentProducts / 2 * kWarpSchedulers / rates.warp_products;
}

double PipelineWorkload::step_cycles(const Costs& costs, double neighbours, double blocks) const {
  const WideGeometry& g = geometry_;
  const Rates& rates = card_->rates;
  const Counts& n = counts_;
  const double tensor = n.tensor_cycles;
  const double issue = n.mmas * costs.mma + n.loads * costs.load + n.copies * costs.copy +
                       n.byte_fragments * costs.decode_bytes +
                       (n.decoding + n.multiples + n.scaling) * costs.arithmetic;
  // No card multiplies integers in more than half the lanes.
  const double multiplying = 2 * n.multiples + n.scaling * kFullLanes / rates.lane_products;
  const double turns = x_stages_in_step(g, schedule_),
               warps = neighbours * g.threads / dsl::kWarpSize / kWarpSchedulers;
  const double shared = n.shared_cycles * kWarpSchedulers;
  const double together = warps * (overlapped(tensor, std::max(issue, multiplying), shared) +
                                   costs.interference * tensor * issue / (tensor + issue)) +
                          turns * costs.turn / neighbours;
  const double alone = costs.stalls * (tensor + issue) + turns * costs.turn;

  const double bytes = g.w_ring.stage_bytes + turns * g.x_ring.stage_bytes;
  const double transfer =
      costs.cache_share * rates.cycles * bytes * std::max(neighbours / rates.sm_bytes, blocks / rates.cache_bytes);
  const double x_ahead = g.async_copies ? schedule_.x_stages - 1 : 1;
  const double w_ahead = std::min(g.async_copies ? (schedule_.w_stages - 1) * turns : 1, x_ahead + 1);
  const double latency =
      turns * slower(costs.x_latency / x_ahead, (from_memory_ ? costs.weight_latency : costs.x_latency) / w_ahead);
  return overlapped(slower(together, alone), transfer, latency);
}

// The card deals out whole tiles first. Shares of the last wave then take the places that those leave.
double PipelineWorkload::work_cycles(const Costs& costs) const {
  const std::int64_t places = card_->sms * schedule_.residents, waves = tasks_ / places;
  const auto rest = static_cast<double>(tasks_ % places), free = static_cast<double>(places) - rest;
  const auto step_among = [&](double blocks) { return step_cycles(costs, std::ceil(blocks / card_->sms), blocks); };
  const double ends =
      costs.task + tile_bytes_ * (schedule_.store_rows == 0 ? costs.store_from_lanes : costs.store_in_boxes);
  const double full =
      waves == 0 ? 0 : static_cast<double>(waves) * (steps_ * step_among(static_cast<double>(places)) + ends);
  if (rest + shares_ == 0) return full;

  const double step = step_among(rest + std::min(shares_, free)), tile = rest == 0 ? 0 : steps_ * step + ends;
  const double share = share_steps_ * step + share_parts_ * (costs.task + geometry_.part_bytes * costs.store_part);
  const double beside = std::ceil(shares_ / free) * share;
  const double after =
      tile + share * std::ceil((shares_ - std::floor(tile / share) * free) / static_cast<double>(places));
  return full + std::max(tile, std::min(beside, after));
}

double PipelineWorkload::microseconds(const Costs& costs) const {
  const Rates& rates = card_->rates;
  const double memory = costs.memory_share * (weight_bytes_ + reread_bytes_ + output_bytes_) / rates.memory_bytes;

  const double step = card_->target.has(ptx::Feature::DependentLaunch) ? costs.overlapped_step : costs.extra_step;
  double time = costs.launch + overlapped(work_cycles(costs) / rates.cycles, memory);
  if (geometry_.prepared)
    time += (geometry_.has_units ? 2 : 1) * (step + costs.extra_step_share * 2 * x_bytes_ / rates.memory_bytes);
  if (schedule_.splits_last_wave()) time += step + costs.part_sum_share * part_bytes_ / rates.cache_bytes;
  if (routed_ && !schedule_.unlisted) time += costs.listing;
  return time;
}

}  // namespace ptxgen::emitters
