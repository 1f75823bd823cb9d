#include "emitters/linear/wide/work.hpp"

#include <algorithm>
#include <numeric>

#include "emitters/linear/routing_odds.hpp"
#include "emitters/linear/wide/last_wave.hpp"

namespace ptxgen::emitters {

using tile::ceil_div;

WideWork::WideWork(const LinearProblem& problem, const WideRoute& route, const WideSchedule& schedule, const Card& card)
    : card_(&card), schedule_(schedule), geometry_(problem, route, schedule), routed_(problem.routed()) {
  const model::Element codes = info(problem.weight.kind).codes;
  effort_ = route.product == WideRoute::Product::StoredFloats ? 0 : geometry_.recipe.instructions;
  const std::int64_t m = problem.m.max, n = problem.n.max, k = problem.k.max, steps = ceil_div(k, route.step_columns);
  const double x_tiles =
      schedule.unlisted ? static_cast<double>(m * problem.slots()) : expected_x_tiles(problem, geometry_.y_rows);
  mean_width_ = schedule.width;
  if (const int narrow = schedule.narrow_width; narrow != 0)
    mean_width_ =
        narrow + (schedule.width - narrow) *
                     std::min(tiles_with_row(problem, geometry_.y_rows, narrow / route.x_parts) / x_tiles, 1.0);

  const int cluster = schedule.cluster, in_cluster = schedule.cluster_sums ? schedule.splits : 1;
  std::int64_t tiles = std::llround(x_tiles) * ceil_div(n, geometry_.w_tile.rows * cluster);
  tile_bytes_ = bytes_of(problem.output, geometry_.y_rows * geometry_.w_tile.rows);
  if (schedule.splits_last_wave()) {
    // The cuts are those for the target's own card, wherever its code runs.
    const LastWave<std::int64_t> last{tiles, steps, card_for(card.target).sms * schedule.residents / cluster,
                                      schedule.splits};
    const std::int64_t shares = ceil_div(last.tiles * last.span, last.share);
    const std::int64_t parts = last.tiles + shares - last.tiles * last.span / std::lcm(last.span, last.share);
    tiles -= last.tiles;
    shares_ = static_cast<double>(shares * cluster);
    share_steps_ = static_cast<double>(last.share);
    share_parts_ = last.span % last.share == 0 ? 1 : 2;
    part_bytes_ = static_cast<double>(parts * cluster * geometry_.part_bytes);
    // Tiles with the same weights are then at different steps, and find them in L2 only if it holds them all.
    const auto read = static_cast<double>(last.tiles * cluster * steps * geometry_.w_bytes());
    if (share_parts_ > 1 && !routed_ && read / x_tiles > card.cached_bytes) reread_bytes_ = read - read / x_tiles;
  }
  tasks_ = tiles * cluster * in_cluster;
  steps_ = static_cast<double>(ceil_div(steps, in_cluster * schedule.teams));

  const double matrices = schedule.unlisted ? x_tiles : matrices_in_use(problem);
  from_memory_ = x_tiles < 2 * matrices;
  weight_bytes_ = static_cast<double>(n * bytes_of(codes, k) * geometry_.branches) * matrices;
  x_bytes_ = static_cast<double>(m * problem.x_slots() * bytes_of(problem.input, k));
  output_bytes_ = static_cast<double>(m * problem.slots() * bytes_of(problem.output, n));
}

}  // namespace ptxgen::emitters
