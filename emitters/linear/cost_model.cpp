#include "emitters/linear/cost_model.hpp"

#include <algorithm>
#include <set>

namespace ptxgen::emitters {
namespace {

using tile::ceil_div;

constexpr int kSms = 132;

/// Gives the schedule as many stages as fit and have work. False if two do not fit.
bool fit_stages(const LinearProblem& problem, SkinnySchedule& schedule, const ptx::Target& target) {
  schedule.stages = 1;
  const SkinnyGeometry one{problem, schedule, target};
  const std::int64_t work = std::int64_t{ceil_div(one.bands, kSms)} * one.chunks;
  const int more = (shared_budget(target, schedule.blocks_per_sm) - one.shared_bytes) / one.ring.bytes();
  schedule.stages = static_cast<int>(std::clamp<std::int64_t>(1 + more, 1, std::min<std::int64_t>(work, 32)));
  return schedule.stages >= std::min<std::int64_t>(work, 2) && !refusal(problem, schedule, target);
}

}  // namespace

std::vector<SkinnySchedule> skinny_candidates(const LinearProblem& problem, int x_rows, const ptx::Target& target) {
  const auto steps = static_cast<int>(ceil_div(problem.k.max, kStepColumns));
  std::set<int> k_warp_counts;
  for (const int most : {2, 4, 6, 8, 12, 16}) k_warp_counts.insert(ceil_div(steps, ceil_div(steps, most)));

  std::vector<SkinnySchedule> candidates;
  for (const int k_warps : k_warp_counts) {
    for (int row_warps = 1; k_warps * row_warps <= 16; row_warps *= 2) {
      const auto block_bands = static_cast<int>(ceil_div(problem.n.max, std::int64_t{16} * row_warps * kSms));
      std::set<int> panel_sizes;
      for (const int most : {2, 4, 8, 16}) panel_sizes.insert(ceil_div(block_bands, ceil_div(block_bands, most)));
      for (const int panel_bands : panel_sizes) {
        for (const int producers : {1, 2, 4}) {
          for (int blocks_per_sm = 1; blocks_per_sm <= (target.sm >= 90 ? 2 : 1); ++blocks_per_sm) {
            for (const bool prefetch_x : {false, true}) {
              SkinnySchedule schedule{x_rows, k_warps, row_warps, producers, 1, panel_bands, blocks_per_sm, prefetch_x};
              if (fit_stages(problem, schedule, target)) candidates.push_back(schedule);
            }
          }
        }
      }
    }
  }
  return candidates;
}

double estimate_microseconds(const LinearProblem&, const SkinnySchedule& s, const ptx::Target&) {
  return 1.0 + std::abs(s.k_warps * s.row_warps - 8) + s.row_warps * 0.5 - s.blocks_per_sm * 0.3 - s.prefetch_x * 0.1 +
         std::abs(s.producers - 2) * 0.05 + std::abs(s.panel_bands - 7) * 0.01;
}

SkinnySchedule best_skinny_schedule(const LinearProblem& problem, int x_rows, const ptx::Target& target) {
  return std::ranges::min(skinny_candidates(problem, x_rows, target), {}, [&](const SkinnySchedule& schedule) {
    return estimate_microseconds(problem, schedule, target);
  });
}

}  // namespace ptxgen::emitters
