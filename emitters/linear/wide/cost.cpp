#include "emitters/linear/wide/cost.hpp"

#include <algorithm>

#include "emitters/kit/overlap.hpp"

namespace ptxgen::emitters {

double WideWorkload::multiply_time(const Costs& costs, double warpgroups) const {
  const WideGeometry& g = geometry_;
  const double x_rows = mean_width_;
  const double units = g.sum_tiles * g.step_columns / 64.0;
  const double spans = 1.0 * g.sum_tiles * g.step_columns / g.span_columns;

  // Of one warpgroup.
  const double tensor = units * x_rows * (g.bytes() ? costs.multiply_bytes : costs.multiply);
  const double promote = spans * x_rows * (schedule_.swapped ? costs.promote_swapped : costs.promote);
  const double decode = units * (effort_ * costs.decode + costs.unit);
  const double issue = (1 + x_stages_in_step(g, schedule_)) * costs.stage + (g.bytes() ? promote : decode);
  const double alone =
      g.bytes() ? tensor + issue + spans * costs.span_latency : costs.own_multiply * tensor + costs.stalls * issue;
  const double among_others =
      std::sqrt(square(tensor) + square(issue)) + costs.interference * tensor * issue / (tensor + issue);
  return slower(warpgroups * among_others, alone);
}

double WideWorkload::step_time(const Costs& costs, double neighbours, double blocks) const {
  const WideGeometry& g = geometry_;
  const double teams = schedule_.teams, x_stages = x_stages_in_step(g, schedule_);
  const double w_bytes = g.w_bytes();
  const double x_bytes = x_stages * schedule_.x_boxes * g.x_box.bytes() * mean_width_ / schedule_.width;
  const double from_cache = w_bytes + x_bytes / schedule_.cluster;

  const double compute =
      multiply_time(costs, neighbours * schedule_.warpgroups * teams) +
      teams * neighbours * (from_cache * costs.load_power + (g.gathered ? x_bytes * costs.gather : 0));
  const double transfer = slower(
      neighbours * (w_bytes / (from_memory_ ? costs.memory_link_rate : costs.link_rate) + x_bytes / costs.link_rate),
      blocks * from_cache / costs.cache_rate);
  const double x_latency = costs.x_latency + (g.gathered ? costs.gather_latency : 0);
  const double ahead = std::min(schedule_.w_stages / teams - 1, g.w_ring.in_flight / teams);
  const double latency = slower((costs.weight_latency + w_bytes / costs.stage_rate) / ahead,
                                x_stages * x_latency / (schedule_.x_stages / teams - 1));
  return slower(compute, slower(teams * transfer, latency));
}

double WideWorkload::store_time(const Costs& costs) const {
  if (schedule_.store_rows == 0) return tile_bytes_ * costs.store_from_lanes;
  return tile_bytes_ * costs.store_in_boxes + costs.store_pass * geometry_.y_rows / schedule_.store_rows;
}

int WideWorkload::usable_sms() const {
  return schedule_.cluster_sums && schedule_.splits > 2 ? card_->sms_in_fours : card_->sms;
}

// Clusters of four do not reach every multiprocessor. And a launch that starts beside the one before it puts two blocks
// on each that the earlier one left idle.
double WideWorkload::doubling(const Costs& costs) const {
  const double idle = usable_sms() - static_cast<double>(tasks_) - shares_;
  if (schedule_.residents == 1 || static_cast<double>(tasks_) + shares_ > card_->sms) return 0;
  if (idle < 0) return costs.doubling_in_fours;
  return idle > card_->few_idle_sms() ? costs.doubling : 0;
}

double WideWorkload::work_time(const Costs& costs) const {
  const auto step_among = [&](double blocks) {
    const double alone = step_time(costs, 1, blocks), paired = step_time(costs, 2, blocks);
    return blocks > card_->sms ? paired : alone + doubling(costs) * (paired - alone);
  };
  const auto task_among = [&](std::int64_t blocks) {
    return blocks == 0 ? 0 : costs.task + steps_ * step_among(static_cast<double>(blocks)) + store_time(costs);
  };
  const std::int64_t wave = usable_sms() * schedule_.residents, waves = tasks_ / wave;
  // A block that begins as another ends has no earlier launch to hide its start behind.
  const std::int64_t later_waves = schedule_.cluster_sums ? (tasks_ - 1) / wave : 0;
  const double restarts = static_cast<double>(later_waves) * costs.restart;
  const double whole = static_cast<double>(waves) * task_among(wave) + task_among(tasks_ % wave) + restarts;
  if (shares_ == 0) return whole;
  return whole + share_steps_ * step_among(shares_) +
         share_parts_ * (costs.task + geometry_.part_bytes * costs.store_part);
}

double WideWorkload::microseconds(const Costs& costs) const {
  const double work = work_time(costs);
  double memory = (weight_bytes_ + output_bytes_ + costs.reread * reread_bytes_) / costs.memory_rate;
  // With a lead, the next launch fills its ring while memory idles at the end of this one. That gains nothing in a task
  // so short that the ring holds most of it.
  if (schedule_.lead != 0 && steps_ * schedule_.teams > 2 * std::max(schedule_.w_stages, schedule_.lead))
    memory -= std::min(memory / 2, costs.lead_saving);
  double time = costs.launch + (geometry_.w_tile.bytes() + geometry_.x_ring.stage_bytes) / costs.first_bytes_rate +
                slower(work, memory);
  const double queued = std::min<double>(geometry_.w_ring.in_flight, std::max(steps_ * schedule_.teams, share_steps_)) *
                        geometry_.w_bytes() * schedule_.residents;
  time += queued * (schedule_.splits_last_wave() ? costs.queue_before_parts : costs.queue);
  if (schedule_.lead != 0) time += costs.lead;
  if (schedule_.cluster > 1) time += costs.cluster;
  if (schedule_.residents > 1 && static_cast<double>(tasks_) + shares_ <= card_->sms)
    time -= schedule_.splits_last_wave() ? costs.overlap_saving_before_parts : costs.overlap_saving;
  if (geometry_.prepared) time += costs.extra_step + 2 * x_bytes_ / costs.extra_step_rate;
  if (geometry_.prepared && !routed_ && schedule_.residents > 1) time += costs.residents_after_step * work;
  if (routed_) time += schedule_.unlisted ? costs.routed_start : costs.routed_start + costs.listing;
  if (schedule_.cluster_sums) time += costs.cluster_sum;
  if (schedule_.splits_last_wave()) time += costs.part_sum + part_bytes_ / costs.part_sum_rate;
  return time;
}

}  // namespace ptxgen::emitters
