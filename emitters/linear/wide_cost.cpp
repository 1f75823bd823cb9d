#include "emitters/linear/wide_cost.hpp"

#include <algorithm>

#include "emitters/linear/candidates.hpp"
#include "emitters/linear/overlap.hpp"

namespace ptxgen::emitters {

using tile::ceil_div;

const WideWorkload::Costs WideWorkload::kFitted{
    1.5,      // kLaunch
    1e+05,    // kFirstBytesRate
    4.4e+06,  // kMemoryRate
    9e+04,    // kLinkRate
    7e+06,    // kCacheRate
    0.9,      // kWeightLatency
    0.6,      // kXLatency
    0.00122,  // kMultiply
    0.00064,  // kMultiplyBytes
    0.002,    // kMultiplyByWarps
    0.005,    // kUnit
    0.06,     // kDecodeFp8
    0.08,     // kDecodeFp4
    0.08,     // kDecodeQ4K
    0.2,      // kDecodeShare
    1e-06,    // kLoadShare
    0.01,     // kStage
    1.5,      // kStalls
    0.0006,   // kPromote
    0.06,     // kSpanLatency
    0.3,      // kTask
    5e-05,    // kStoreFromLanes
    1e-05,    // kStoreInBoxes
    0.2,      // kStorePass
    0.3,      // kCluster
    1.5,      // kExtraStep
    3e+06,    // kExtraStepRate
    0.3,      // kOverlapSaving
};

WideWorkload::WideWorkload(const LinearProblem& problem, const WideRoute& route, const WideSchedule& schedule)
    : schedule_(schedule), geometry_(problem, route, schedule) {
  const model::Element codes = info(problem.weight.kind).codes;
  decode_ = codes == model::Element::E4M3 ? kDecodeFp8 : codes == model::Element::E2M1 ? kDecodeFp4 : kDecodeQ4K;
  const std::int64_t m = problem.m.max, n = problem.n.max, k = problem.k.max;
  tasks_ = ceil_div(m, geometry_.y_rows) * tile::round_up(ceil_div(n, geometry_.w_tile.rows), schedule.cluster) *
           schedule.splits;
  steps_ = static_cast<double>(ceil_div(ceil_div(k, route.step_columns), schedule.splits));
  weight_bytes_ = static_cast<double>(n * bytes_of(codes, k));
  x_bytes_ = static_cast<double>(m * bytes_of(problem.input, k));
  y_values_ = static_cast<double>(m * n);
  output_bytes_ = y_values_ * info(problem.output).block_bytes;
}

double WideWorkload::step_time(const Costs& costs, double neighbours, double blocks) const {
  const WideGeometry& g = geometry_;
  const double groups = neighbours * schedule_.groups, x_rows = schedule_.x_rows;
  const double units = schedule_.row_tiles * g.step_columns / 64.0;
  const double x_stages = 1.0 * g.step_columns / g.box_columns / schedule_.x_boxes;
  const double spans = 1.0 * schedule_.row_tiles * g.step_columns / g.span_columns;

  // Of one group.
  const double tensor = units * x_rows *
                        costs[g.bytes()                                     ? kMultiplyBytes
                              : g.product == WideRoute::Product::Warpgroups ? kMultiply
                                                                            : kMultiplyByWarps];
  const double issue = (1 + x_stages) * costs[kStage] +
                       (g.bytes() || g.scales_sums ? spans * x_rows * costs[kPromote] : 0) +
                       (g.bytes() ? 0 : units * (costs[decode_] + costs[kUnit]));
  const double alone =
      g.bytes() ? tensor + issue + spans * costs[kSpanLatency] : overlapped(tensor, costs[kStalls] * issue);

  const double w_bytes = g.w_tile.bytes() + g.scales.bytes(), x_bytes = x_stages * schedule_.x_boxes * g.x_box.bytes();
  const double from_cache = w_bytes + x_bytes / schedule_.cluster;
  const double compute =
      slower(groups * (tensor + costs[kDecodeShare] * issue) + neighbours * from_cache * costs[kLoadShare],
             slower(groups * issue, alone));
  const double transfer =
      slower(neighbours * (w_bytes + x_bytes) / costs[kLinkRate], blocks * from_cache / costs[kCacheRate]);
  const double latency =
      slower(costs[kWeightLatency] / (schedule_.w_stages - 1), x_stages * costs[kXLatency] / (schedule_.x_stages - 1));
  return slower(compute, slower(transfer, latency));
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
  const std::int64_t wave = kTypicalSms * schedule_.residents, waves = tasks_ / wave, rest = tasks_ % wave;
  const double work = static_cast<double>(waves) * task_time(costs, static_cast<double>(wave)) +
                      (rest != 0 ? task_time(costs, static_cast<double>(rest)) : 0);
  double time = costs[kLaunch] + (geometry_.w_tile.bytes() + geometry_.x_ring.stage_bytes) / costs[kFirstBytesRate] +
                slower(work, (weight_bytes_ + output_bytes_) / costs[kMemoryRate]);
  if (schedule_.cluster > 1) time += costs[kCluster];
  if (schedule_.residents > 1 && tasks_ <= kTypicalSms) time -= costs[kOverlapSaving];
  if (geometry_.prepared) time += costs[kExtraStep] + 2 * x_bytes_ / costs[kExtraStepRate];
  if (schedule_.splits > 1)
    time += costs[kExtraStep] + (4 * y_values_ * schedule_.splits + output_bytes_) / costs[kExtraStepRate];
  return time;
}

}  // namespace ptxgen::emitters
