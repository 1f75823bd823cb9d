#include "emitters/linear/wide/cost.hpp"

#include <algorithm>

#include "emitters/formats/decoder.hpp"
#include "emitters/kit/overlap.hpp"
#include "emitters/linear/routing_odds.hpp"

namespace ptxgen::emitters {

using tile::ceil_div;

namespace {

/// mma.sync waits for its operands, so a warp that has its scheduler to itself leaves the tensor core idle.
constexpr double kLoneWarpMultiply = 1.5;

double multiply_cost(const WideRoute& route, const WideCosts& costs) {
  if (route.bytes()) return costs.multiply_bytes;
  return route.product == WideRoute::Product::Warps ? costs.multiply_by_warps : costs.multiply;
}

}  // namespace

WideWorkload::WideWorkload(const LinearProblem& problem, const WideRoute& route, const WideSchedule& schedule,
                           const Card& card)
    : card_(&card), schedule_(schedule), geometry_(problem, route, schedule), routed_(problem.routed()) {
  const model::Element codes = info(problem.weight.kind).codes;
  effort_ =
      route.product == WideRoute::Product::StoredFloats ? 0 : decoder_for(problem, schedule)->traits().effort.whole;
  const std::int64_t m = problem.m.max, n = problem.n.max, k = problem.k.max;
  tasks_ = std::llround(expected_x_tiles(problem, geometry_.y_rows)) *
           tile::round_up(ceil_div(n, geometry_.w_tile.rows), schedule.cluster) * schedule.splits;
  steps_ = static_cast<double>(ceil_div(ceil_div(k, route.step_columns), schedule.splits * schedule.teams));
  weight_bytes_ = static_cast<double>(n * bytes_of(codes, k) * geometry_.branches) * matrices_in_use(problem);
  x_bytes_ = static_cast<double>(m * problem.x_slots() * bytes_of(problem.input, k));
  y_values_ = static_cast<double>(m * problem.slots() * n);
  output_bytes_ = y_values_ * info(problem.output).block_bytes;
}

double WideWorkload::x_stages_per_step() const {
  return 1.0 * geometry_.step_columns / geometry_.box_columns / schedule_.x_boxes;
}

double WideWorkload::multiply_time(const Costs& costs, double warpgroups) const {
  const WideGeometry& g = geometry_;
  const double x_rows = schedule_.width;
  const double units = g.sum_tiles * g.step_columns / 64.0;
  const double spans = 1.0 * g.sum_tiles * g.step_columns / g.span_columns;

  // Of one warpgroup.
  const double tensor = units * x_rows * multiply_cost(g, costs);
  const double promote = spans * x_rows * (schedule_.swapped ? costs.promote_swapped : costs.promote);
  const double decode = units * (effort_ * costs.decode + costs.unit);
  const double issue =
      (1 + x_stages_per_step()) * costs.stage + (g.bytes() || g.scales_sums ? promote : 0) + (g.bytes() ? 0 : decode);
  const double own_multiply = g.product == WideRoute::Product::Warps ? kLoneWarpMultiply : costs.own_multiply;
  const double alone =
      g.bytes() ? tensor + issue + spans * costs.span_latency : own_multiply * tensor + costs.stalls * issue;
  const double among_others =
      std::sqrt(square(tensor) + square(issue)) + costs.interference * tensor * issue / (tensor + issue);
  return slower(warpgroups * among_others, alone);
}

double WideWorkload::step_time(const Costs& costs, double neighbours, double blocks) const {
  const WideGeometry& g = geometry_;
  const double teams = schedule_.teams, x_stages = x_stages_per_step();
  const double w_bytes = g.w_bytes();
  const double x_bytes = x_stages * schedule_.x_boxes * g.x_box.bytes();
  const double from_cache = w_bytes + x_bytes / schedule_.cluster;

  const double compute =
      multiply_time(costs, neighbours * schedule_.warpgroups * teams) +
      teams * neighbours * (from_cache * costs.load_power + (g.gathered ? x_bytes * costs.gather : 0));
  const double transfer =
      slower(neighbours * (w_bytes + x_bytes) / costs.link_rate, blocks * from_cache / costs.cache_rate);
  const double x_latency = costs.x_latency + (g.gathered ? costs.gather_latency : 0);
  const double latency = slower(costs.weight_latency / (schedule_.w_stages / teams - 1),
                                x_stages * x_latency / (schedule_.x_stages / teams - 1));
  return slower(compute, slower(teams * transfer, latency));
}

double WideWorkload::task_time(const Costs& costs, double blocks) const {
  const double neighbours = blocks > card_->sms ? 2 : 1;
  const double stored = bytes_of(geometry_.stored, geometry_.y_rows * geometry_.w_tile.rows);
  const double store = schedule_.store_rows == 0
                           ? stored * costs.store_from_lanes
                           : stored * costs.store_in_boxes + costs.store_pass * geometry_.y_rows / schedule_.store_rows;
  return costs.task + steps_ * step_time(costs, neighbours, blocks) + store;
}

double WideWorkload::microseconds(const Costs& costs) const {
  const int sms = schedule_.cluster_sums && schedule_.splits > 2 ? card_->sms_in_fours : card_->sms;
  const std::int64_t wave = sms * schedule_.residents, waves = tasks_ / wave, rest = tasks_ % wave;
  const double work = static_cast<double>(waves) * task_time(costs, static_cast<double>(wave)) +
                      (rest != 0 ? task_time(costs, static_cast<double>(rest)) : 0);
  double memory = (weight_bytes_ + output_bytes_) / costs.memory_rate;
  // With a lead, the next launch fills its ring while memory idles at the end of this one. That gains nothing in a task
  // so short that the ring holds most of it.
  if (schedule_.lead != 0 && steps_ * schedule_.teams > 2 * std::max(schedule_.w_stages, schedule_.lead))
    memory -= std::min(memory / 2, costs.lead_saving);
  double time = costs.launch + (geometry_.w_tile.bytes() + geometry_.x_ring.stage_bytes) / costs.first_bytes_rate +
                slower(work, memory);
  if (schedule_.lead != 0) time += costs.lead;
  if (schedule_.cluster > 1) time += costs.cluster;
  if (schedule_.residents > 1 && tasks_ <= card_->sms) time -= costs.overlap_saving;
  if (geometry_.prepared) time += costs.extra_step + 2 * x_bytes_ / costs.extra_step_rate;
  if (geometry_.prepared && !routed_ && schedule_.residents > 1) time += costs.residents_after_step * work;
  if (routed_) time += 2 * costs.extra_step;
  if (schedule_.cluster_sums) time += costs.cluster_sum;
  if (schedule_.splits_in_workspace())
    time += costs.extra_step + (4 * y_values_ * schedule_.splits + output_bytes_) / costs.extra_step_rate;
  return time;
}

}  // namespace ptxgen::emitters
