#include "emitters/linear/buckets.hpp"

#include <algorithm>
#include <bit>

#include "emitters/linear/around.hpp"
#include "emitters/linear/routing_odds.hpp"
#include "emitters/linear/skinny/candidates.hpp"
#include "emitters/linear/skinny/cost.hpp"
#include "emitters/linear/wide/candidates.hpp"
#include "emitters/linear/wide/cost.hpp"
#include "emitters/linear/wide/pipelined/cost.hpp"

namespace ptxgen::emitters {
namespace {

constexpr int kMostPlainRows = 8;

/// Up to this many rows, wide schedules are tried only if the skinny skeleton cannot serve, and the wide one can copy
/// aligned weights asynchronously at a fixed n and k.
constexpr int kFewRows = 4;

/// Beyond this, tiles are so many that one schedule suits every m.
constexpr std::int64_t kLastEdge = 8192;

/// A schedule also serves a smaller m, and saves a variant, if it takes at most this many times the best one's time.
constexpr double kTolerance = 1.04;

/// The tokens of a batch.
int batch_rows(const LinearProblem& problem, int most) {
  return problem.routed() ? 1 : static_cast<int>(std::bit_ceil(std::min<std::uint64_t>(problem.m.max, most)));
}

/// Whether the skinny skeleton reads most weights only once.
bool is_one_pass(const LinearProblem& problem) {
  return problem.routed() ? problem.m.max <= kFewRows || rows_per_matrix(problem) <= 2
                          : problem.m.max <= kMostSkinnyRows;
}

double wide_microseconds(const LinearProblem& problem, const WideRoute& route, const WideSchedule& schedule,
                         const Card& card) {
  return route.pipelined ? PipelineWorkload{problem, route, schedule, card}.microseconds()
                         : WideWorkload{problem, route, schedule, card}.microseconds();
}

/// Whether the schedule of a larger bucket is good enough for this one.
bool also_serves(const LinearSchedule& larger, const LinearSchedule& own, const Estimate* best,
                 const LinearProblem& bucket, const Job& job) {
  if (larger.index() != own.index()) return false;
  if (const auto* plain = std::get_if<PlainSchedule>(&larger))
    return plain->x_rows == std::get<PlainSchedule>(own).x_rows;
  if (const auto* skinny = std::get_if<SkinnySchedule>(&larger)) {
    if (!bucket.routed()) return skinny->x_rows == std::get<SkinnySchedule>(own).x_rows;
    return SkinnyWorkload{bucket, *skinny, job.card}.microseconds() <= kTolerance * best->microseconds;
  }
  const auto& wide = std::get<WideSchedule>(larger);
  // Below 32 rows, a swapped or wider tile would be mostly empty, whatever the model says.
  if (bucket.m.max < 32 && (wide.swapped || wide.width > std::get<WideSchedule>(own).width)) return false;
  if (wide.splits_last_wave() && !std::get<WideSchedule>(own).splits_last_wave()) return false;
  const auto prepares = [](const WideSchedule& any) { return any.shuffled || any.integers; };
  if (prepares(wide) && !prepares(std::get<WideSchedule>(own)) && is_one_pass(bucket)) return false;
  const WideRoute route{bucket, job.align, job.target(), wide.integers};
  return wide_microseconds(bucket, route, wide, job.card) <= kTolerance * best->microseconds;
}

}  // namespace

std::string route_of(const LinearSchedule& schedule) {
  return std::array{"plain", "skinny", "wide"}.at(schedule.index());
}

std::string to_string(const LinearSchedule& schedule) {
  return std::visit([](auto of_skeleton) { return to_string(settings_of(of_skeleton)); }, schedule);
}

std::optional<std::string> refusal(const LinearProblem& problem, const Job& job, const LinearSchedule& schedule) {
  if (const auto* skinny = std::get_if<SkinnySchedule>(&schedule)) {
    const auto obstacle = skinny_obstacle(problem, job.align, job.target());
    return obstacle ? obstacle : refusal(problem, *skinny, job.target());
  }
  if (const auto* wide = std::get_if<WideSchedule>(&schedule)) {
    const auto obstacle = wide_obstacle(problem, job.target());
    return obstacle
               ? obstacle
               : refusal(problem, WideRoute{problem, job.align, job.target(), wide->integers}, *wide, job.target());
  }
  return refusal(problem, std::get<PlainSchedule>(schedule));
}

std::vector<std::int64_t> bucket_edges(const Extent& m) {
  std::vector<std::int64_t> all{m.max};
  for (std::int64_t power = kLastEdge; m.ranged && power > 0; power /= 2) {
    if (power >= 16 && power < kLastEdge && power * 3 / 2 < m.max) all.push_back(power * 3 / 2);
    if (power >= 256 && power <= 1024 && power * 5 / 4 < m.max) all.push_back(power * 5 / 4);
    if (power < m.max) all.push_back(power);
  }
  return all;
}

LinearProblem narrowed(LinearProblem problem, std::int64_t most_rows) {
  problem = core_of(std::move(problem));
  problem.m.max = most_rows;
  // A block of scales that covers a whole axis grows to a size that every index is known to be below.
  if (auto& plane = problem.weight.scales) {
    if (plane->rows >= problem.n.max * problem.branches_in_matrix()) plane->rows = model::kWholeAxis;
    if (plane->columns >= problem.k.max) plane->columns = model::kWholeAxis;
  }
  return problem;
}

std::vector<Estimate> estimates(const LinearProblem& problem, const Job& job) {
  const std::int64_t m = problem.m.max;
  const bool skinny = !skinny_obstacle(problem, job.align, job.target());
  std::vector<Estimate> all;
  const auto add_wide = [&](const WideRoute& route) {
    const bool awkward =
        (!route.aligned_w && !route.streamed_w) || problem.n.ranged || problem.k.ranged || !route.async_copies;
    if (m <= kFewRows && (awkward || skinny)) return;
    for (const WideSchedule& schedule : wide_candidates(problem, route, job.card)) {
      // Without routing or `int8`, whatever the skinny skeleton can serve in one pass needs no workspace.
      if (skinny && !problem.routed() && is_one_pass(problem) && (!route.integers() || is_q8_1(problem.input)) &&
          (route.prepared || schedule.shuffled || schedule.splits_last_wave()))
        continue;
      all.push_back({schedule, wide_microseconds(problem, route, schedule, job.card)});
    }
  };
  if (!wide_obstacle(problem, job.target())) {
    add_wide({problem, job.align, job.target()});
    if (may_multiply_integers(problem, job.target())) add_wide({problem, job.align, job.target(), true});
  }
  if (skinny && (is_one_pass(problem) || all.empty())) {
    for (const SkinnySchedule& schedule : skinny_candidates(problem, batch_rows(problem, kMostSkinnyRows), job.card)) {
      all.push_back({schedule, SkinnyWorkload{problem, schedule, job.card}.microseconds()});
    }
  }
  return all;
}

std::vector<Bucket> modelled_buckets(const LinearProblem& problem, const Job& job) {
  std::vector<Bucket> buckets;
  for (const std::int64_t rows : bucket_edges(problem.m)) {
    const LinearProblem bucket = narrowed(problem, rows);
    const std::vector<Estimate> all = estimates(bucket, job);
    const Estimate* best = all.empty() ? nullptr : &*std::ranges::min_element(all, {}, &Estimate::microseconds);
    const LinearSchedule own = best ? best->schedule : PlainSchedule{.x_rows = batch_rows(bucket, kMostPlainRows)};
    if (buckets.empty() || !also_serves(buckets.back().schedule, own, best, bucket, job))
      buckets.push_back({rows, own});
  }
  std::ranges::reverse(buckets);
  return buckets;
}

}  // namespace ptxgen::emitters
