#include "emitters/linear/wide/candidates.hpp"

#include <algorithm>
#include <set>

#include "emitters/formats/decoder.hpp"
#include "emitters/linear/routing_odds.hpp"
#include "ir/tile/warpgroup.hpp"

namespace ptxgen::emitters {
namespace {

using tile::ceil_div;

constexpr int kMostXStageBytes = 32 << 10;

/// Deeper rings hide no more latency.
constexpr int kMostRingColumns = 1536;
/// A launch is short if its weights are at most so many times what is in flight.
constexpr int kShortFlights = 4;

class Candidates {
 public:
  Candidates(const LinearProblem& problem, const WideRoute& route, const Card& card)
      : problem_(problem), route_(route), card_(card) {}

  std::vector<WideSchedule> all() && {
    constexpr std::array<std::array<int, 2>, 5> kWarpgroupsAndRowTiles{{{1, 1}, {2, 1}, {3, 1}, {4, 1}, {2, 2}}};
    for (const auto& [warpgroups, row_tiles] : kWarpgroupsAndRowTiles) {
      for (const int residents : {1, 2}) {
        WideSchedule schedule{.warpgroups = warpgroups, .row_tiles = row_tiles, .x_stages = 2, .residents = residents};
        for (const int columns : tile_widths(problem_, route_)) {
          schedule.width = columns;
          add_expert_choices(schedule);
        }
        schedule.swapped = true;
        for (schedule.width = 64; route_.bytes() && x_rows() >= 32 && schedule.width <= 128; schedule.width *= 2)
          add_splits(schedule);
      }
    }
    return std::move(found_);
  }

 private:
  bool legal(const WideSchedule& schedule) const { return !refusal(problem_, route_, schedule, card_.target); }
  std::int64_t x_rows() const { return problem_.m.max * route_.x_parts; }

  void add_expert_choices(WideSchedule schedule) {
    add_orders(schedule);
    if (!problem_.routed()) return;
    const int width = schedule.width;
    for (const int narrow : std::set{width / 32 * 8, width / 16 * 8, width - 32, width - 16}) {
      schedule.narrow_width = narrow;
      if (width >= 64 && narrow >= 16) add_orders(schedule);
    }
    schedule.narrow_width = 0;
    schedule.unlisted = true;
    if (width == 8 && rows_per_matrix(problem_) <= 1) add_orders(schedule);
  }

  void add_orders(WideSchedule schedule) {
    for (const bool shuffled : shuffle_choices(problem_, route_)) {
      schedule.shuffled = shuffled;
      add_splits(schedule);
    }
  }

  void add_splits(WideSchedule schedule) {
    const WideGeometry geometry{problem_, route_, schedule};
    const std::int64_t tiles = most_tiles(problem_, schedule, geometry);
    const std::int64_t wave = card_.sms * schedule.residents;
    for (const int splits : {1, 2, 4, kMostParts}) {
      // Behind a preparing step, blocks that fit twice land in pairs and leave other multiprocessors idle.
      if (geometry.prepared && schedule.residents > 1 && tiles * splits <= card_.sms) continue;
      schedule.splits = static_cast<int>(std::min(std::int64_t{splits}, ceil_div(problem_.k.max, route_.step_columns)));
      if (schedule.splits <= splits / 2) return;
      if (tiles * (splits - 1) < 3 * card_.sms) add_cluster_sums(schedule);
      // Cut the last wave only if there are few waves, and in two only if there is at most one.
      if (splits > 1 && (tiles > kMostCutWaves * wave || (splits == 2 && tiles > wave))) continue;
      for (WideSchedule shared = schedule; shared.cluster <= (geometry.x_box.rows >= 64 ? 2 : 1); ++shared.cluster)
        add_stores(shared, splits > 1 && tiles < wave);
    }
  }

  void add_cluster_sums(WideSchedule schedule) {
    schedule.cluster_sums = true;
    add_rings(schedule);
    schedule.teams = 2;
    schedule.w_stages = schedule.x_stages = 4;
    add_rings(schedule);
  }

  /// Lanes store narrow tiles themselves. Others go through shared memory, whole or in parts, if they can.
  void add_stores(WideSchedule schedule, bool all_in_parts) {
    if (all_in_parts && !problem_.routed()) return add_rings(schedule);
    const std::size_t before = found_.size();
    const int rows = schedule.swapped ? schedule.row_tiles * tile::kWarpgroupRows : schedule.width;
    for (const int parts : {1, 2, 4}) {
      schedule.store_rows = rows % (16 * parts) == 0 ? rows / parts : 16;
      if (rows > 32 && (schedule.store_rows >= 32 || parts == 4)) add_rings(schedule);
    }
    schedule.store_rows = 0;
    if (found_.size() == before) add_rings(schedule);
  }

  void add_rings(WideSchedule schedule) {
    const int step_boxes = route_.step_columns / route_.box_columns;
    for (schedule.x_boxes = 1; schedule.x_boxes <= step_boxes; schedule.x_boxes *= 2) {
      const int stage_bytes = schedule.x_boxes * schedule.width * tile::kSwizzleBytes;
      const bool too_small = 4 * stage_bytes <= kMostXStageBytes && schedule.x_boxes < step_boxes;
      const bool too_large = stage_bytes > kMostXStageBytes && !route_.scales_sums;
      if (!too_small && !too_large && legal(schedule)) add_flights(deepened(schedule));
    }
  }

  /// Fewer copies in flight let a launch start sooner, which counts where it is short.
  void add_flights(WideSchedule schedule) {
    const WideGeometry geometry{problem_, route_, schedule};
    const double bytes =
        matrices_in_use(problem_) * geometry.branches *
        static_cast<double>(problem_.n.max * ceil_div(problem_.k.max, route_.step_columns) * route_.step_bytes);
    const bool is_short = bytes <= kShortFlights * card_.bytes_in_flight * card_.sms;
    // With many rows, most weights come from L2.
    const bool from_memory = geometry.x_box.rows <= 128 && (problem_.routed() || x_rows() <= 128);
    const int stage_bytes = geometry.w_tile.rows * geometry.branches * route_.step_bytes;
    const int stages = std::max(card_.bytes_in_flight / (stage_bytes * schedule.residents), 2 * schedule.teams);

    std::set<int> depths{from_memory ? stages : schedule.w_stages};
    if (from_memory) depths.insert(is_short && geometry.x_box.rows <= 64 ? stages / 2 : stages * 2);
    for (const int depth : depths) {
      schedule.in_flight = depth < schedule.w_stages ? depth : 0;
      add_leads(schedule);
      if (schedule.in_flight == 0) return;
    }
  }

  /// Also tries letting the next launch start early. That pays only if this one has one block on nearly every
  /// multiprocessor, with room for a second; idle ones would get two of the next.
  void add_leads(WideSchedule schedule) {
    found_.push_back(schedule);
    const std::int64_t idle =
        card_.sms - most_tiles(problem_, schedule, {problem_, route_, schedule}) * schedule.splits;
    if (schedule.residents == 1 || problem_.routed() || schedule.splits_last_wave() || idle < 0 ||
        idle > card_.few_idle_sms())
      return;
    schedule.lead = card_.lead_steps;
    found_.push_back(schedule);
  }

  /// Adds stages while they fit, each to the ring that looks less far ahead.
  WideSchedule deepened(WideSchedule schedule) const {
    const std::int64_t most_columns = std::min<std::int64_t>(kMostRingColumns, 2 * problem_.k.max);
    const auto grow = [&](int& stages, int columns) {
      if (stages * columns >= most_columns * schedule.teams) return false;
      stages += schedule.teams;
      if (legal(schedule)) return true;
      stages -= schedule.teams;
      return false;
    };
    const int x_columns = schedule.x_boxes * route_.box_columns;
    const auto grow_x = [&] { return grow(schedule.x_stages, x_columns); };
    const auto grow_w = [&] { return grow(schedule.w_stages, route_.step_columns); };
    for (bool grew = true; grew;) {
      const bool x_first = (schedule.x_stages - 1) * x_columns < (schedule.w_stages - 1) * route_.step_columns;
      grew = x_first ? grow_x() || grow_w() : grow_w() || grow_x();
    }
    return schedule;
  }

  const LinearProblem& problem_;
  const WideRoute& route_;
  const Card& card_;
  std::vector<WideSchedule> found_;
};

}  // namespace

std::set<int> tile_widths(const LinearProblem& problem, const WideRoute& route) {
  std::set<int> widths;
  if (problem.routed()) {
    // Experts' lists differ in length, so a tile may pay to be much wider than their mean.
    const double mean = rows_per_matrix(problem) * route.x_parts;
    for (const int width : {8, 16, 24, 32, 48, 64, 80, 96, 128, 144, 160, 192, 224, 256}) {
      if (width >= std::min(mean, 64.0) && width <= 2 * mean + 16) widths.insert(width);
    }
    return widths;
  }
  const std::int64_t rows = problem.m.max * route.x_parts;
  for (const int limit : {32, 64, 80, 96, 112, 128, 144, 160, 176, 192, 208, 224, 240, 256}) {
    const auto width = static_cast<int>(ceil_div(rows, ceil_div(rows, limit)));
    if (limit >= 64 || rows <= 128) widths.insert(tile::round_up(width, width > 64 ? 16 : 8));
  }
  return widths;
}

std::vector<WideSchedule> wide_candidates(const LinearProblem& problem, const WideRoute& route, const Card& card) {
  return route.pipelined ? pipeline_candidates(problem, route, card) : Candidates{problem, route, card}.all();
}

}  // namespace ptxgen::emitters
