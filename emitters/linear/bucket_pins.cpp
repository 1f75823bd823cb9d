#include "emitters/linear/bucket_pins.hpp"

#include <algorithm>
#include <set>
#include <stdexcept>

namespace ptxgen::emitters {
namespace {

template <class Schedule>
LinearSchedule read_as(std::string_view text) {
  Schedule schedule;
  read_settings(text, settings_of(schedule));
  return schedule;
}

Part all_rows(const Extent& m) { return {m.ranged ? 1 : m.max, m.max}; }

const LinearSchedule& schedule_at(const std::vector<Bucket>& buckets, std::int64_t rows) {
  return std::ranges::lower_bound(buckets, rows, {}, &Bucket::most_rows)->schedule;
}

/// The plain skeleton has no cost model.
std::vector<Estimate> variations_of(const PlainSchedule& chosen, const LinearProblem& problem) {
  std::vector<Estimate> all;
  for (const int warps : {2, 4, 8}) {
    for (const int weight_rows : {1, 2, 4, 8}) {
      const PlainSchedule schedule{warps, weight_rows, chosen.x_rows};
      if (!refusal(problem, schedule)) all.push_back({schedule, 0});
    }
  }
  return all;
}

}  // namespace

LinearSchedule read_schedule(const ScheduleText& text) {
  if (text.route == "plain") return read_as<PlainSchedule>(text.settings);
  if (text.route == "skinny") return read_as<SkinnySchedule>(text.settings);
  if (text.route == "wide") return read_as<WideSchedule>(text.settings);
  throw std::invalid_argument("a linear's route is plain, skinny or wide");
}

std::vector<Bucket> plan(const LinearProblem& problem, const Job& job) {
  const Pins& pins = job.pins;
  const Part whole = all_rows(problem.m);
  const auto covers_all = [&](const Pin& pin) { return pin.part.first <= whole.first && whole.last <= pin.part.last; };
  const std::vector<Bucket> modelled =
      std::ranges::any_of(pins, covers_all) ? std::vector<Bucket>{} : modelled_buckets(problem, job);
  std::set<std::int64_t> ends{whole.last};
  for (const Bucket& bucket : modelled) ends.insert(bucket.most_rows);
  for (const Pin& pin : pins) ends.insert({pin.part.first - 1, pin.part.last});

  std::vector<Bucket> buckets;
  for (const std::int64_t rows : ends) {
    if (!whole.overlaps({rows, rows})) continue;
    const auto pin =
        std::find_if(pins.rbegin(), pins.rend(), [&](const Pin& any) { return any.part.overlaps({rows, rows}); });
    const LinearSchedule schedule = pin != pins.rend() ? read_schedule(pin->schedule) : schedule_at(modelled, rows);
    if (!buckets.empty() && buckets.back().schedule == schedule) buckets.pop_back();
    buckets.push_back({rows, schedule});
  }
  return buckets;
}

std::optional<std::string> refusal(const LinearProblem& problem, const Job& job, const Pin& pin) {
  return refusal(narrowed(problem, std::min(pin.part.last, problem.m.max)), job, read_schedule(pin.schedule));
}

std::vector<Part> tunable_parts(const LinearProblem& problem) {
  std::vector<std::int64_t> ends = bucket_edges(problem.m);
  std::ranges::reverse(ends);
  std::vector<Part> parts;
  parts.reserve(ends.size());
  for (const std::int64_t end : ends)
    parts.push_back({parts.empty() ? all_rows(problem.m).first : parts.back().last + 1, end});
  return parts;
}

std::vector<Candidate> candidates(const LinearProblem& problem, const Job& job, const Part& part) {
  const LinearProblem bucket = narrowed(problem, part.last);
  const LinearSchedule chosen = schedule_at(modelled_buckets(problem, job), part.last);
  const auto* plain = std::get_if<PlainSchedule>(&chosen);
  std::vector<Candidate> all{{{route_of(chosen), to_string(chosen)}}};
  for (const auto& [schedule, us] : plain ? variations_of(*plain, bucket) : estimates(bucket, job)) {
    (schedule == chosen ? all.front() : all.emplace_back()) = {{route_of(schedule), to_string(schedule)}, us};
  }
  return all;
}

}  // namespace ptxgen::emitters
