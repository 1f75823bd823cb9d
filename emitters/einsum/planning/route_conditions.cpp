#include "emitters/einsum/planning/route_conditions.hpp"

#include <algorithm>
#include <cmath>

namespace ptxgen::emitters {
namespace {

using model::Expr;

/// The blocks' tasks, and the steps of each sum.
std::array<Size, 2> tile_counts(const Card& card, const ScheduledProgram& launch) {
  const IndexProgram& program = launch.program;
  if (const auto* contraction = std::get_if<ContractionSchedule>(&launch.schedule)) {
    return {task_count(program, *contraction),
            tile_count(program, tile_order(program, contraction->contraction.depth, contraction->depth))};
  }
  if (const auto* bricks = std::get_if<BrickSchedule>(&launch.schedule)) {
    const BrickGeometry geometry = geometry_of(program, *bricks, card).value();
    return {tile_count(program, geometry.tiles) * bricks->splits, tile_count(program, geometry.steps)};
  }
  return {tile_count(program, std::get<TransposeSchedule>(launch.schedule).tiles), 1};
}

}  // namespace

void require_at_most(Route& route, const Size& size, std::int64_t most) {
  if (size.max() <= static_cast<double>(most)) return;
  // A route that fails at the typical sizes is no candidate.
  route.conditions.push_back(size.typical() > static_cast<double>(most) ? 0
                                                                        : at_most(in_first_slice(size.expr()), most));
}

void require_full_enough(const Card& card, Route& route, double untiled_microseconds) {
  const auto product = std::ranges::find_if(route.launches, &ScheduledProgram::is_contraction);
  const ScheduledProgram& launch = product == route.launches.end() ? route.launches.front() : *product;
  const IndexProgram& program = launch.program;
  const auto [tasks, steps] = tile_counts(card, launch);
  const Size outputs = points(program.kept), terms = points(program.summed);

  // Idle multiprocessors count as empty tiles. The scale keeps the quotients from rounding to nothing.
  constexpr int kScale = 256;
  const Expr in_tile = outputs.expr() * kScale / max(tasks.expr(), card.sms) * (terms.expr() / max(steps.expr(), 1));
  const double typical = std::floor(outputs.typical() * kScale / std::max<double>(tasks.typical(), card.sms)) *
                         std::floor(terms.typical() / steps.typical());
  const double share =
      (route.microseconds - card.rates.launch_microseconds) / (untiled_microseconds - card.rates.launch_microseconds);
  route.conditions.push_back(at_most(static_cast<std::int64_t>(typical * share), in_tile));
}

void require_tileable_sizes(const Card& card, Route& route) {
  const ScheduledProgram& launch = route.launches.front();
  const IndexProgram& program = launch.program;
  require_at_most(route, tile_counts(card, launch)[0], kMostTileIndex);
  for (const IndexAxis& axis : program.kept) require_at_most(route, axis.extent, kMostTileIndex);
  const Size outputs = points(program.kept), terms = points(program.summed);
  require_at_most(route, terms, kMostTileIndex);
  route.conditions.push_back(at_most(1, in_first_slice(min(outputs.expr(), terms.expr()))));
}

}  // namespace ptxgen::emitters
