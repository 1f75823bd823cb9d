#include "emitters/linear/wide/candidates.hpp"

#include <algorithm>
#include <utility>

#include "emitters/linear/routing_odds.hpp"
#include "emitters/linear/wide/pipelined/schedule.hpp"

namespace ptxgen::emitters {
namespace {

using tile::ceil_div;

/// A turn with fewer bytes of x has too little work for its barrier.
constexpr int kGoodTurnBytes = 8 << 10;
/// More stages hide no more latency.
constexpr int kMostUsefulStages = 4;

class PipelinedCandidates {
 public:
  PipelinedCandidates(const LinearProblem& problem, const WideRoute& route, const Card& card)
      : problem_(problem), route_(route), card_(card) {}

  std::vector<WideSchedule> all() && {
    // Warpgroups, row tiles and x_warps.
    constexpr auto kArrangements = std::to_array<std::array<int, 3>>(
        {{1, 1, 1}, {1, 2, 1}, {1, 4, 1}, {2, 1, 1}, {2, 2, 1}, {1, 1, 2}, {1, 2, 2}, {1, 4, 2}, {4, 1, 1}, {2, 1, 2}});
    for (const auto& [warpgroups, row_tiles, x_warps] : kArrangements) {
      for (const int width : tile_widths(problem_, route_)) {
        // Wide tiles differ little, and a narrow share leaves a warp mostly decoding.
        if ((width > 128 && width % 64 != 0) || (x_warps > 1 && width < 64)) continue;
        add_orders({.width = width,
                    .warpgroups = warpgroups,
                    .row_tiles = row_tiles,
                    .x_stages = 2,
                    .x_warps = x_warps,
                    .integers = route_.integers()});
      }
    }
    return std::move(found_);
  }

 private:
  bool legal(const WideSchedule& schedule) const { return !refusal(problem_, route_, schedule, card_.target); }

  void add_orders(WideSchedule schedule) {
    for (const bool shuffled : shuffle_choices(problem_, route_)) {
      schedule.shuffled = shuffled;
      add_residents(schedule);
    }
  }

  /// The most that fit, and one fewer with more stages.
  void add_residents(WideSchedule schedule) {
    if (!legal(schedule)) return;
    for (++schedule.residents; legal(schedule);) ++schedule.residents;
    for (const int fewer : {1, 2}) {
      WideSchedule own = schedule;
      own.residents -= fewer;
      if (own.residents >= 1) add_splits(with_stores(deepened(own)));
    }
  }

  /// Adds what fits: first longer turns, and then stages, each to the feed that looks less far ahead.
  WideSchedule deepened(WideSchedule schedule) const {
    const auto grow = [&](int& setting, int to) {
      const int before = std::exchange(setting, to);
      if (!legal(schedule)) setting = before;
      return setting == to;
    };
    while (schedule.x_boxes * schedule.width * tile::kSwizzleBytes < kGoodTurnBytes &&
           grow(schedule.x_boxes, 2 * schedule.x_boxes)) {
    }
    const auto deepen = [&](int& stages) { return stages < kMostUsefulStages && grow(stages, stages + 1); };
    for (bool grew = true; grew;) {
      const int w_turns = (schedule.w_stages - 1) * x_stages_in_step(route_, schedule);
      grew = schedule.x_stages - 1 < w_turns ? deepen(schedule.x_stages) : deepen(schedule.w_stages);
    }
    return schedule;
  }

  /// Lanes store narrow tiles themselves. Others go through shared memory, in as few parts as fit.
  WideSchedule with_stores(WideSchedule schedule) const {
    for (const int rows : {schedule.warp_width(), schedule.warp_width() / 2, 16}) {
      schedule.store_rows = rows;
      if (schedule.warp_width() >= 32 && legal(schedule)) return schedule;
    }
    schedule.store_rows = 0;
    return schedule;
  }

  void add_splits(WideSchedule schedule) {
    const WideGeometry geometry{problem_, route_, schedule};
    const std::int64_t tiles = most_tiles(problem_, schedule, geometry);
    const std::int64_t wave = card_.sms * schedule.residents, steps = ceil_div(problem_.k.max, route_.step_columns);
    for (const int splits : {1, 4, kMostParts}) {
      schedule.splits = static_cast<int>(std::min<std::int64_t>(splits, steps));
      if (schedule.splits <= splits / 4 || (splits > 1 && tiles > kMostCutWaves * wave)) return;
      if (legal(schedule)) found_.push_back(schedule);
      WideSchedule unlisted = schedule;
      unlisted.unlisted = true;
      if (problem_.routed() && schedule.width == 8 && rows_per_matrix(problem_) <= 1 && legal(unlisted))
        found_.push_back(unlisted);
      if (splits > 1 && tiles % wave * splits >= wave) return;
    }
  }

  const LinearProblem& problem_;
  const WideRoute& route_;
  const Card& card_;
  std::vector<WideSchedule> found_;
};

}  // namespace

std::vector<WideSchedule> pipeline_candidates(const LinearProblem& problem, const WideRoute& route, const Card& card) {
  return PipelinedCandidates{problem, route, card}.all();
}

}  // namespace ptxgen::emitters
