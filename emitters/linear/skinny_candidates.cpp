#include <algorithm>
#include <set>
#include <stdexcept>

#include "emitters/linear/candidates.hpp"
#include "emitters/matmul/batch.hpp"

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
void add_rings(const LinearProblem& problem, SkinnySchedule schedule, const ptx::Target& target,
               std::vector<SkinnySchedule>& candidates) {
  schedule.stages = schedule.in_flight = 1;
  if (refusal(problem, schedule, target)) return;
  const SkinnyGeometry one{problem, schedule, target};
  const auto fills = static_cast<int>(
      std::min<std::int64_t>(ceil_div(one.batches * one.bands, kTypicalSms) * one.planes * one.chunks, kMostStages));
  schedule.stages = std::min(fills, 1 + (target.shared_bytes - one.shared_bytes) / one.ring.bytes());
  if (schedule.stages < std::min(fills, 2)) return;
  std::set<int> depths;
  for (const int bytes : {28'000, 40'000, 60'000})
    depths.insert(std::clamp((bytes + one.ring.stage_bytes / 2) / one.ring.stage_bytes, 1, schedule.stages));
  for (const int depth : depths) {
    schedule.in_flight = depth;
    candidates.push_back(schedule);
  }
}

}  // namespace

std::vector<SkinnySchedule> skinny_candidates(const LinearProblem& problem, int x_rows, const ptx::Target& target) {
  const auto steps = static_cast<int>(ceil_div(problem.k.max, kStepColumns));
  std::vector<SkinnySchedule> candidates;
  for (const int k_warps : even_splits(steps, {2, 4, 8, 12, 16})) {
    for (int row_warps = 1; k_warps * row_warps <= 16; row_warps *= 2) {
      const std::int64_t bands = ceil_div(problem.n.max, 16 * row_warps);
      const auto block_bands =
          static_cast<int>(std::min(ceil_div(Batch::most(problem, x_rows) * bands, kTypicalSms), bands));
      for (const int panel_bands : even_splits(block_bands, {2, 4, 8, 16})) {
        for (const int producers : {1, 2, 4}) {
          SkinnySchedule schedule{x_rows, k_warps, row_warps, producers, 1, 1, panel_bands, true};
          schedule.prefetch_x = !refusal(problem, schedule, target);
          add_rings(problem, schedule, target, candidates);
        }
      }
    }
  }
  if (candidates.empty()) throw std::logic_error("no skinny schedule is legal for a problem that has no obstacle");
  return candidates;
}

}  // namespace ptxgen::emitters
