#include "emitters/linear/skinny/candidates.hpp"

#include <algorithm>
#include <set>
#include <stdexcept>

#include "emitters/linear/batch.hpp"

namespace ptxgen::emitters {
namespace {

using tile::ceil_div;

constexpr int kMostStages = 24;

/// For each limit, the even split of `total` into parts of at most that size.
std::set<int> even_splits(int total, std::initializer_list<int> limits) {
  std::set<int> sizes;
  for (const int limit : limits) sizes.insert(ceil_div(total, ceil_div(total, limit)));
  return sizes;
}

/// Adds the schedule with as many stages as fit and have work, and with each likely number of them in flight.
void add_rings(const LinearProblem& problem, SkinnySchedule schedule, const Card& card,
               std::vector<SkinnySchedule>& candidates) {
  const SkinnyGeometry one{problem, schedule, card.target};
  const std::int64_t fills = ceil_div(one.batches * one.bands, card.sms / schedule.splits) * one.branches * one.chunks;
  schedule.stages = static_cast<int>(std::min<std::int64_t>(
      {fills, kMostStages, 1 + (card.target.shared_bytes - one.shared_bytes) / one.ring.bytes()}));
  if (schedule.stages < std::min<std::int64_t>(fills, 2)) return;
  std::set<int> depths;
  for (const int bytes : {card.bytes_in_flight * 7 / 10, card.bytes_in_flight, card.bytes_in_flight * 3 / 2})
    depths.insert(std::clamp((bytes + one.ring.stage_bytes / 2) / one.ring.stage_bytes, 1, schedule.stages));
  for (const int depth : depths) {
    schedule.in_flight = depth;
    candidates.push_back(schedule);
  }
}

/// Adds the likely schedules that have these warps and splits.
void add_panels(const LinearProblem& problem, SkinnySchedule schedule, const Card& card,
                std::vector<SkinnySchedule>& candidates) {
  const std::int64_t bands = ceil_div(problem.n.max, tile::kMmaRows * schedule.row_warps);
  const auto block_bands = static_cast<int>(
      std::min(ceil_div(Batch::most(problem, schedule.x_rows) * bands, card.sms / schedule.splits), bands));
  const bool one_chunk = schedule.k_warps * schedule.splits * kStepColumns >= problem.k.max;
  schedule.stages = schedule.in_flight = 1;
  for (const int panel_bands : even_splits(block_bands, {2, 4, 8, 16})) {
    schedule.panel_bands = panel_bands;
    for (schedule.producers = 1; schedule.producers <= 4; schedule.producers *= 2) {
      // x that is loaded only once needs no registers to be loaded ahead.
      schedule.prefetch_x = !one_chunk || panel_bands < block_bands || problem.slots() > 1;
      if (refusal(problem, schedule, card.target)) schedule.prefetch_x = false;
      if (!refusal(problem, schedule, card.target)) add_rings(problem, schedule, card, candidates);
    }
  }
}

}  // namespace

std::vector<SkinnySchedule> skinny_candidates(const LinearProblem& problem, int x_rows, const Card& card) {
  const auto steps = static_cast<int>(ceil_div(problem.k.max, kStepColumns));
  std::vector<SkinnySchedule> candidates;
  // A split pays where the next launch fits beside it.
  for (int splits = 1; splits <= (card.paired_shared_bytes != 0 ? 2 : 1); ++splits) {
    for (const int k_warps : even_splits(ceil_div(steps, splits), {2, 4, 8, 12, 16, kMostSkinnyConsumers})) {
      for (int row_warps = 1; k_warps * row_warps <= kMostSkinnyConsumers; row_warps *= 2)
        add_panels(problem, {.x_rows = x_rows, .k_warps = k_warps, .row_warps = row_warps, .splits = splits}, card,
                   candidates);
    }
  }
  // Lanes take long to start a stage's copies, so with two stages memory idles while one is read. With more
  // rows, the work on x counts for more.
  const auto is_shallow = [&](const SkinnySchedule& schedule) {
    const SkinnyGeometry geometry{problem, schedule, card.target};
    return schedule.stages == 2 && geometry.chunks * geometry.branches * schedule.panel_bands > 2;
  };
  if (x_rows == 1 && !card.target.has(ptx::Feature::BulkCopies) && !std::ranges::all_of(candidates, is_shallow))
    std::erase_if(candidates, is_shallow);
  if (!candidates.empty()) return candidates;
  // Registers may not hold that many rows beside a demanding decoder.
  if (x_rows > 1) return skinny_candidates(problem, x_rows / 2, card);
  throw std::logic_error("no skinny schedule is legal for a problem that has no obstacle");
}

}  // namespace ptxgen::emitters
