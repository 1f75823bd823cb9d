#include "emitters/einsum/planning/route.hpp"

#include <algorithm>
#include <cmath>

#include "emitters/einsum/planning/arithmetic.hpp"
#include "emitters/einsum/planning/relayout.hpp"
#include "emitters/einsum/planning/route_conditions.hpp"
#include "emitters/einsum/planning/split_sum.hpp"

namespace ptxgen::emitters {
namespace {

using model::Expr;

/// Parts take scratch and lose the last bits of tiny numbers, so their estimate must be better by this factor.
constexpr double kLeastGainOfParts = 1.25;

void keep_faster(std::optional<Route>& best, std::optional<Route> other) {
  if (!other || std::ranges::count(other->conditions, 0, &Expr::constant) != 0) return;
  if (!best || other->microseconds < best->microseconds) best = std::move(other);
}

double memory_microseconds(const Card& card, const IndexProgram& program) {
  double bytes = 0;
  for (int tensor = 0; tensor <= program.output(); ++tensor) bytes += typical_bytes(program, tensor);
  return bytes / card.rates.memory_bytes;
}

/// For each axis, a tiled kernel may take its extent, its tiles, their reciprocal and a stride in each tensor.
bool fits_parameters(const IndexProgram& program) {
  constexpr std::size_t kForMapsAndCounts = 160;
  return (program.axes() + 1) * (program.tensors.size() + 3) + kForMapsAndCounts <= model::kMaxArguments;
}

/// The search for bricks is slow, so it is left out where even ideal ones could not clearly beat `microseconds`.
bool bricks_may_gain(const Card& card, const IndexProgram& program, double microseconds) {
  constexpr double kLeastGain = 1.2;
  const double products =
      points(program.kept).typical() * points(program.summed).typical() * (is_complex(program.sum_element()) ? 4 : 1);
  const double multiplying =
      products / lane_products(card.rates, program.arithmetic.sum) / card.sms / card.rates.cycles;
  return kLeastGain * (card.einsum.least_tiled + card.rates.launch_microseconds +
                       std::max(multiplying, memory_microseconds(card, program))) <
         microseconds;
}

class Router {
 public:
  Router(const RouteRequest& request, const RouteChoice& choice) : request_(request), choice_(choice) {}

  std::optional<Route> choose(const IndexProgram& program) const {
    using enum RouteChoice::Kind;
    const bool forces_tiles = request_.forces_tiles || choice_.kind != Auto;
    Route untiled = with_index_kernels(program);
    if (choice_.kind == Generic) return untiled;

    const bool is_empty = points(program.kept) == 0 || points(program.summed) == 0;
    std::optional<Route> best;
    if (request_.means != Means::Untiled && !is_empty && fits_parameters(program) &&
        (forces_tiles || untiled.microseconds >= request_.card.einsum.least_tiled)) {
      if (allows(Transpose)) keep_faster(best, transposed(program, choice_.runs));
      if (allows(Gemm)) try_contractions(program, best);
      const double to_beat = std::min(untiled.microseconds, best ? best->microseconds : untiled.microseconds);
      if (choice_.kind == Bricks ||
          (!forces_tiles && !choice_.is_brief() && bricks_may_gain(request_.card, program, to_beat)))
        keep_faster(best,
                    with_best_splits(program, &Router::in_bricks, brick_splits(program), request_.scratch_offset, 0));
    }
    if (!best) return choice_.kind == Auto ? std::optional{untiled} : std::nullopt;
    if (best->microseconds >= untiled.microseconds) return forces_tiles ? best : untiled;
    if (!request_.forces_tiles && request_.needs_full_tiles)
      require_full_enough(request_.card, *best, untiled.microseconds);
    return best;
  }

 private:
  /// One launch, whose blocks share each sum in so many splits.
  using Product = std::optional<Route> (Router::*)(const IndexProgram& program, int splits) const;

  bool allows(RouteChoice::Kind kind) const { return choice_.kind == RouteChoice::Kind::Auto || choice_.kind == kind; }

  Route unsplit(const IndexProgram& program, const Expr& enabled = 1) const {
    const IndexSchedule schedule = choose_schedule(request_.card, program);
    return {.launches = {{program, schedule, enabled}}, .microseconds = microseconds(request_.card, program, schedule)};
  }

  /// The program itself, or its parts and their sum, or both if the sizes at launch decide.
  Route with_index_kernels(const IndexProgram& program) const {
    const TensorPlace parts{program.sum_element(), TensorPlace::kWorkspace, request_.scratch_offset};
    const int part_bytes = info(parts.element).block_bytes;
    IndexSchedule schedule = choose_schedule(request_.card, program);
    const Size splits =
        in_first_slice(choose_splits(request_.card, program, schedule, request_.spare_bytes / part_bytes));
    const Expr is_split = at_most(2, splits.expr());

    Route route{.scratch_bytes = is_split * splits.expr() * in_first_slice(points(program.kept).expr()) * part_bytes};
    if (is_split.constant() != 1) route.launches.push_back({program, schedule, at_most(splits.expr(), 1)});
    if (is_split.constant() != 0) {
      schedule.splits = splits;
      route.launches.push_back({storing_parts(program, parts), schedule, is_split});
      route.append(unsplit(adding_parts(program, parts, splits), is_split));
    }
    route.microseconds += microseconds(request_.card, program, schedule);
    return route;
  }

  std::optional<Route> transposed(const IndexProgram& program, const TileRuns& runs = {}) const {
    const std::optional<TransposeSchedule> schedule = choose_transpose(request_.card, program, runs);
    if (!schedule) return std::nullopt;
    Route route{.launches = {{program, *schedule}}, .microseconds = schedule->microseconds};
    require_tileable_sizes(request_.card, route);
    return route;
  }

  std::optional<Route> one_contraction(const IndexProgram& program, int splits) const {
    const std::optional<ContractionSchedule> schedule = request_.contractions->choose(program, splits, choice_.volumes);
    if (!schedule) return std::nullopt;
    const ContractionGeometry geometry = geometry_of(program, *schedule, request_.card).value();
    Route route{.launches = {{program, *schedule}},
                .conditions = stride_conditions(program, geometry),
                .microseconds = schedule->microseconds};
    require_tileable_sizes(request_.card, route);
    // The kernel multiplies its steps by the splits.
    require_at_most(route, points(program.summed),
                    std::min(geometry.most_terms.value_or(kMostTileIndex), kMostTileIndex / splits));
    return route;
  }

  std::optional<Route> in_bricks(const IndexProgram& program, int splits) const {
    const std::optional<BrickSchedule> schedule = request_.bricks->choose(program, splits, choice_.limits);
    if (!schedule) return std::nullopt;
    Route route{.launches = {{program, *schedule}}, .microseconds = schedule->microseconds};
    require_tileable_sizes(request_.card, route);
    require_at_most(route, points(program.summed), kMostTileIndex / splits);
    return route;
  }

  /// The fastest of the whole product and its splits. Their parts lie at `offset`, behind `used` bytes of scratch.
  std::optional<Route> with_best_splits(const IndexProgram& program, Product product,
                                        const std::vector<int>& likely_splits, const Size& offset,
                                        const Size& used) const {
    std::optional<Route> best;
    if (choice_.splits <= 1) keep_faster(best, (this->*product)(program, 1));
    if (request_.means != Means::TilesAndScratch || choice_.splits == 1) return best;

    const TensorPlace parts{program.sum_element(), TensorPlace::kWorkspace, offset};
    const IndexProgram ordered = in_output_order(program);
    for (const int splits : choice_.splits != 0 ? std::vector{choice_.splits} : likely_splits) {
      if (1.0 * splits * kLeastSplitTerms > points(program.summed).typical()) continue;
      std::optional<Route> route = (this->*product)(storing_parts(ordered, parts), splits);
      if (!route) continue;
      route->append(unsplit(adding_parts(ordered, parts, splits)));
      const Size bytes = points(program.kept) * (splits * info(parts.element).block_bytes);
      route->scratch_bytes = in_first_slice(bytes.expr());
      require_at_most(*route, used + bytes, request_.spare_bytes);
      // A much larger output fills the card without splits.
      if (request_.needs_full_tiles)
        require_at_most(*route, points(program.kept), 2 * static_cast<std::int64_t>(points(program.kept).typical()));
      keep_faster(best, std::move(route));
    }
    return best;
  }

  /// The splits that fill the card with large, middling and small tiles.
  std::vector<int> tile_splits(const IndexProgram& program) const {
    const std::optional<Contraction> roles = as_contraction(program);
    if (!roles) return {};
    const auto tiles_of = [&](const std::vector<int>& axes, double length) {
      double extent = 1;
      for (const int axis : axes) extent *= program.axis(axis).extent.typical();
      return std::ceil(extent / length);
    };
    std::vector<int> all;
    for (const auto& [height, width] : {std::pair{256, 128}, {128, 256}, {128, 128}, {64, 64}}) {
      const double tiles = tiles_of(roles->rows, height) * tiles_of(roles->columns, width) * tiles_of(roles->batch, 1);
      const auto splits =
          static_cast<int>(std::min(request_.card.sms / tiles, points(program.summed).typical() / kLeastSplitTerms));
      if (splits > 1 && std::ranges::count(all, splits) == 0) all.push_back(splits);
    }
    return all;
  }

  /// A count of splits that fills the card, if the outputs alone do not.
  std::vector<int> brick_splits(const IndexProgram& program) const {
    constexpr double kSumsOnSm = 16 << 10;
    const auto splits = static_cast<int>(std::min(request_.card.sms * kSumsOnSm / points(program.kept).typical(),
                                                  points(program.summed).typical() / kLeastSplitTerms));
    return splits > 1 ? std::vector{splits} : std::vector<int>{};
  }

  /// Tries the tensors as they lie, and copies of some in better layouts.
  void try_contractions(const IndexProgram& program, std::optional<Route>& best) const {
    const std::optional<Contraction> roles = as_contraction(program);
    if (!roles) return;
    for (const Copies& copies : likely_copies(program, *roles, request_.card.target)) {
      if (request_.means != Means::TilesAndScratch && !copies.tensors.empty()) continue;
      const Relayout relayout = lay_out_anew(program, copies, request_.scratch_offset);
      const std::vector<TensorPlace>& places = relayout.program.tensors;
      if (choice_.parts != 0 && choice_.parts != std::max(places[roles->a].parts, places[roles->b].parts)) continue;
      Route before, after;
      for (const IndexProgram& copy : relayout.before) before.append(copied(copy));
      if (relayout.after) after = copied(*relayout.after);
      if (best && before.microseconds + after.microseconds + request_.card.einsum.least_tiled +
                          memory_microseconds(request_.card, program) >
                      best->microseconds)
        continue;

      const std::optional<Route> product =
          with_best_splits(relayout.program, &Router::one_contraction, tile_splits(relayout.program),
                           request_.scratch_offset + relayout.bytes, relayout.bytes);
      if (!product) continue;
      before.scratch_bytes = in_first_slice(relayout.bytes.expr()) + product->scratch_bytes;
      require_at_most(before, relayout.bytes, request_.spare_bytes);
      before.append(*product);
      before.append(std::move(after));
      if (copies.in_parts) before.microseconds *= kLeastGainOfParts;
      keep_faster(best, std::move(before));
    }
  }

  Route copied(const IndexProgram& program) const {
    std::optional<Route> best = unsplit(program);
    keep_faster(best, transposed(program));
    return *best;
  }

  const RouteRequest& request_;
  const RouteChoice& choice_;
};

}  // namespace

std::string to_string(const ScheduledProgram& launch) {
  return std::visit([](const auto& schedule) { return to_string(schedule); }, launch.schedule);
}

void Route::append(Route more) {
  std::ranges::move(more.launches, std::back_inserter(launches));
  std::ranges::move(more.conditions, std::back_inserter(conditions));
  microseconds += more.microseconds;
}

std::optional<Route> choose_route(const IndexProgram& program, const RouteRequest& request, const RouteChoice& choice) {
  return Router{request, choice}.choose(program);
}

}  // namespace ptxgen::emitters
