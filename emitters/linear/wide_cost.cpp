#include "emitters/linear/wide_cost.hpp"

#include <algorithm>

#include "emitters/linear/candidates.hpp"
#include "emitters/linear/overlap.hpp"
#include "emitters/linear/routing_odds.hpp"

namespace ptxgen::emitters {

using tile::ceil_div;

const WideWorkload::Costs WideWorkload::kFitted{
    0.155,     // kLaunch
    1.38e+04,  // kFirstBytesRate
    4.43e+06,  // kMemoryRate
    1.21e+05,  // kLinkRate
    1.41e+07,  // kCacheRate
    0.915,     // kWeightLatency
    0.795,     // kXLatency
    0.6,       // kGatherLatency
    0.001,     // kMultiply
    0.000516,  // kMultiplyBytes
    0.0019,    // kMultiplyByWarps
    0.00827,   // kUnit
    0.0841,    // kDecodeFp8
    0.0779,    // kDecodeFp4
    0.046,     // kDecodeShuffled
    0.0801,    // kDecodeQ4K
    0.239,     // kInterference
    5.03e-07,  // kLoadPower
    2.5e-06,   // kGather
    0.0278,    // kStage
    0.593,     // kOwnMultiply
    1.06,      // kStalls
    0.00112,   // kPromote
    0.000352,  // kPromoteSwapped
    0.0786,    // kSpanLatency
    0.512,     // kTask
    7.72e-05,  // kStoreFromLanes
    5e-06,     // kStoreInBoxes
    0.279,     // kStorePass
    1.73,      // kCluster
    0.218,     // kClusterSum
    1.17,      // kExtraStep
    4.07e+06,  // kExtraStepRate
    0.588,     // kOverlapSaving
    0.2,       // kLead
    1.8,       // kLeadSaving
    0.15,      // kResidentsAfterStep
};

namespace {

/// mma.sync waits for its operands, so a warp that has its scheduler to itself leaves the tensor core idle.
constexpr double kLoneWarpMultiply = 1.5;

WideWorkload::Cost decode_cost(model::Element codes, const WideSchedule& schedule) {
  if (schedule.shuffled) return WideWorkload::kDecodeShuffled;
  if (codes == model::Element::E4M3) return WideWorkload::kDecodeFp8;
  return codes == model::Element::E2M1 ? WideWorkload::kDecodeFp4 : WideWorkload::kDecodeQ4K;
}

WideWorkload::Cost multiply_cost(const WideRoute& route) {
  if (route.bytes()) return WideWorkload::kMultiplyBytes;
  return route.product == WideRoute::Product::Warps ? WideWorkload::kMultiplyByWarps : WideWorkload::kMultiply;
}

}  // namespace

WideWorkload::WideWorkload(const LinearProblem& problem, const WideRoute& route, const WideSchedule& schedule)
    : schedule_(schedule), geometry_(problem, route, schedule), routed_(problem.routed()) {
  const model::Element codes = info(problem.weight.kind).codes;
  decode_ = decode_cost(codes, schedule);
  decode_share_ = route.product == WideRoute::Product::Halves ? 0 : decode_beside_q4_k(problem.weight.kind);
  const std::int64_t m = problem.m.max, n = problem.n.max, k = problem.k.max;
  tasks_ = std::llround(expected_x_tiles(problem, geometry_.y_rows)) *
           tile::round_up(ceil_div(n, geometry_.w_tile.rows), schedule.cluster) * schedule.splits;
  steps_ = static_cast<double>(ceil_div(ceil_div(k, route.step_columns), schedule.splits * schedule.teams));
  weight_bytes_ = static_cast<double>(n * bytes_of(codes, k) * geometry_.planes) * matrices_in_use(problem);
  x_bytes_ = static_cast<double>(m * problem.x_slots() * bytes_of(problem.input, k));
  y_values_ = static_cast<double>(m * problem.slots() * n);
  output_bytes_ = y_values_ * info(problem.output).block_bytes;
}

double WideWorkload::x_stages_per_step() const {
  return 1.0 * geometry_.step_columns / geometry_.box_columns / schedule_.x_boxes;
}

double WideWorkload::multiply_time(const Costs& costs, double groups) const {
  const WideGeometry& g = geometry_;
  const double x_rows = schedule_.columns;
  const double units = g.sum_tiles * g.step_columns / 64.0;
  const double spans = 1.0 * g.sum_tiles * g.step_columns / g.span_columns;

  // Of one group.
  const double tensor = units * x_rows * costs[multiply_cost(g)];
  const double promote = spans * x_rows * costs[schedule_.swapped ? kPromoteSwapped : kPromote];
  const double decode = units * (decode_share_ * costs[decode_] + costs[kUnit]);
  const double issue =
      (1 + x_stages_per_step()) * costs[kStage] + (g.bytes() || g.scales_sums ? promote : 0) + (g.bytes() ? 0 : decode);
  const double own_multiply = g.product == WideRoute::Product::Warps ? kLoneWarpMultiply : costs[kOwnMultiply];
  const double alone =
      g.bytes() ? tensor + issue + spans * costs[kSpanLatency] : own_multiply * tensor + costs[kStalls] * issue;
  const double among_others =
      std::sqrt(square(tensor) + square(issue)) + costs[kInterference] * tensor * issue / (tensor + issue);
  return slower(groups * among_others, alone);
}

double WideWorkload::step_time(const Costs& costs, double neighbours, double blocks) const {
  const WideGeometry& g = geometry_;
  const double teams = schedule_.teams, x_stages = x_stages_per_step();
  const double w_bytes = g.planes * (g.w_tile.bytes() + g.scales.bytes());
  const double x_bytes = x_stages * schedule_.x_boxes * g.x_box.bytes();
  const double from_cache = w_bytes + x_bytes / schedule_.cluster;

  const double compute =
      multiply_time(costs, neighbours * schedule_.groups * teams) +
      teams * neighbours * (from_cache * costs[kLoadPower] + (g.gathered ? x_bytes * costs[kGather] : 0));
  const double transfer =
      slower(neighbours * (w_bytes + x_bytes) / costs[kLinkRate], blocks * from_cache / costs[kCacheRate]);
  const double x_latency = costs[kXLatency] + (g.gathered ? costs[kGatherLatency] : 0);
  const double latency = slower(costs[kWeightLatency] / (schedule_.w_stages / teams - 1),
                                x_stages * x_latency / (schedule_.x_stages / teams - 1));
  return slower(compute, slower(teams * transfer, latency));
}

double WideWorkload::task_time(const Costs& costs, double blocks) const {
  const double neighbours = blocks > kTypicalSms ? 2 : 1;
  const double stored = bytes_of(geometry_.stored, geometry_.y_rows * geometry_.w_tile.rows);
  const double store = schedule_.store_rows == 0 ? stored * costs[kStoreFromLanes]
                                                 : stored * costs[kStoreInBoxes] +
                                                       costs[kStorePass] * geometry_.y_rows / schedule_.store_rows;
  return costs[kTask] + steps_ * step_time(costs, neighbours, blocks) + store;
}

double WideWorkload::microseconds(const Costs& costs) const {
  // Multiprocessors come in groups of 16 or so, which a cluster cannot span. Pairs use them all, but fours do not.
  constexpr int kSmsInFours = kTypicalSms - 20;
  const int sms = schedule_.cluster_sums && schedule_.splits > 2 ? kSmsInFours : kTypicalSms;
  const std::int64_t wave = sms * schedule_.residents, waves = tasks_ / wave, rest = tasks_ % wave;
  const double work = static_cast<double>(waves) * task_time(costs, static_cast<double>(wave)) +
                      (rest != 0 ? task_time(costs, static_cast<double>(rest)) : 0);
  double memory = (weight_bytes_ + output_bytes_) / costs[kMemoryRate];
  // What the ring cannot hold, a launch that started at once would fetch while memory is busy anyway.
  if (schedule_.lead != 0 && steps_ * schedule_.teams > 2 * std::max(schedule_.w_stages, schedule_.lead))
    memory -= std::min(memory / 2, costs[kLeadSaving]);
  double time = costs[kLaunch] + (geometry_.w_tile.bytes() + geometry_.x_ring.stage_bytes) / costs[kFirstBytesRate] +
                slower(work, memory);
  if (schedule_.lead != 0) time += costs[kLead];
  if (schedule_.cluster > 1) time += costs[kCluster];
  if (schedule_.residents > 1 && tasks_ <= kTypicalSms) time -= costs[kOverlapSaving];
  if (geometry_.prepared) time += costs[kExtraStep] + 2 * x_bytes_ / costs[kExtraStepRate];
  if (geometry_.prepared && !routed_ && schedule_.residents > 1) time += costs[kResidentsAfterStep] * work;
  if (routed_) time += 2 * costs[kExtraStep];
  if (schedule_.cluster_sums) time += costs[kClusterSum];
  if (schedule_.splits_in_workspace())
    time += costs[kExtraStep] + (4 * y_values_ * schedule_.splits + output_bytes_) / costs[kExtraStepRate];
  return time;
}

}  // namespace ptxgen::emitters
