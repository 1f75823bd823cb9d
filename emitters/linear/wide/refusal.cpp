// Why a wide schedule is not legal.
#include <fmt/format.h>

#include "emitters/kit/card.hpp"
#include "emitters/linear/wide/pipelined/schedule.hpp"
#include "emitters/linear/wide/schedule.hpp"

namespace ptxgen::emitters {
namespace {

using tile::ceil_div;

bool is_from(int value, int least, int most) { return least <= value && value <= most; }

// The parts of `refusal`. Each relies on those before it.
using Refusal = std::optional<std::string>;

Refusal tile_refusal(const LinearProblem& problem, const WideRoute& route, const WideSchedule& s) {
  if (!is_from(s.width, 8, 256) || s.width % 8 != 0) return "columns must be a multiple of 8, up to 256";
  if (!is_from(s.warpgroups, 1, 4) || !is_from(s.row_tiles, 1, route.pipelined ? 4 : 2) || s.row_tiles == 3 ||
      s.warpgroups * s.row_tiles > 4)
    return "row_tiles must be 1, 2, or with mma.sync 4, and at most 4 in all groups together";
  if (route.gathered && (s.cluster_sums || s.cluster != 1 || s.swapped))
    return "gathering x needs cluster=1, and no cluster_sums or swap";
  if ((s.narrow_width != 0 || s.unlisted) && !problem.routed()) return "narrow_width and unlisted need experts";
  if (s.narrow_width >= s.width || s.narrow_width % 8 != 0) return "narrow_width must be a multiple of 8 below columns";
  if (s.shuffled && make_decoder(problem.weight)->traits().effort.shuffled == 0)
    return "the format gains nothing by shuffled x";
  if (!is_from(s.splits, 1, 64) || s.splits > ceil_div(problem.k.max, route.step_columns))
    return "splits must be from 1 to 64, and each needs a step of k";
  return std::nullopt;
}

Refusal ring_refusal(const WideRoute& route, const WideSchedule& s) {
  if (!is_from(s.w_stages, 2, 32) || !is_from(s.x_stages, 2, 32)) return "a ring must have from 2 to 32 stages";
  if (s.in_flight > s.w_stages) return "in_flight must be at most w_stages";
  if (s.x_boxes < 1 || route.step_columns / route.box_columns % s.x_boxes != 0) return "x_boxes must divide a step";
  return std::nullopt;
}

/// How blocks share a multiprocessor, their loads and their sums.
Refusal sharing_refusal(const WideRoute& route, const WideSchedule& s) {
  if (!is_from(s.residents, 1, 2)) return "residents must be 1 or 2";
  if (s.cluster != 1 && (s.cluster != 2 || s.width % 16 != 0))
    return "cluster must be 1, or 2 if columns is a multiple of 16";
  if (s.cluster_sums && (s.cluster != 1 || s.store_rows != 0 || (s.splits != 2 && s.splits != 4))) {
    return "cluster_sums needs 2 or 4 splits, cluster=1 and store_rows=0";
  }
  const auto two_rings = [](int stages) { return stages >= 4 && stages % 2 == 0; };
  if (s.teams != 1 && (s.teams != 2 || !s.cluster_sums || s.swapped || s.warpgroups > 2 || !two_rings(s.w_stages) ||
                       !two_rings(s.x_stages) || s.x_boxes * route.box_columns != route.step_columns)) {
    return "teams must be 1, or 2 with cluster_sums, at most 2 groups, no swap, and even numbers of 4 or more stages "
           "that each hold a step";
  }
  return std::nullopt;
}

Refusal warpgroup_refusal(const LinearProblem& problem, const WideRoute& route, const WideSchedule& s) {
  if (s.x_warps != 1) return "x_warps must be 1 with wgmma";
  if (problem.branches() > 1 && !route.pairs_branches && (s.row_tiles != 1 || s.warpgroups > 2 || s.swapped))
    return "a gate on weights that are multiplied as stored needs row_tiles=1, at most 2 groups and no swap";
  if (route.scales_sums && s.x_boxes * route.box_columns != route.step_columns)
    return "x_boxes must make a whole step if x has scales";
  return sharing_refusal(route, s);
}

Refusal swap_refusal(const LinearProblem& problem, const WideRoute& route, const WideSchedule& s) {
  const auto& plane = problem.weight.scales;
  if (s.swapped && (!route.bytes() || route.span_columns != route.step_columns || s.width % 64 != 0 ||
                    (plane && plane->rows % s.width != 0))) {
    return "swapped needs E4M3 times E4M3 in warpgroups, columns that are a multiple of 64, and one scale for a step "
           "of them all";
  }
  return std::nullopt;
}

Refusal store_refusal(const WideRoute& route, const WideSchedule& s) {
  if (s.store_rows == 0) return std::nullopt;
  if (route.x_parts != 1 || !route.aligned_y) return "store_rows needs x in one part, and aligned rows of y";
  const int warpgroup_rows = s.swapped ? s.row_tiles * tile::kWarpgroupRows : s.warp_width();
  if (s.store_rows < 0 || s.store_rows % (s.swapped ? tile::kWarpgroupRows : 16) != 0 ||
      warpgroup_rows % s.store_rows != 0)
    return "store_rows must be a multiple of 16, or of 64 if swapped, that divides a group's rows of y";
  return std::nullopt;
}

Refusal size_refusal(const LinearProblem& problem, const WideRoute& route, const WideSchedule& s,
                     const ptx::Target& target) {
  const WideGeometry geometry{problem, route, s};
  if (most_tiles(problem, s, geometry) > kMostWideSize * 4 / s.splits) return "there are too many tiles";
  const int room = card_for(target).shared_bytes(s.residents);
  if (geometry.shared_bytes > room)
    return fmt::format("it needs {} bytes of shared memory, of {}", geometry.shared_bytes, room);
  // ptxas wants room for a whole warpgroup MMA among the registers that a thread starts with.
  if (!route.pipelined && s.width / 2 + 32 > registers_at_launch(s))
    return "one MMA needs more registers than a thread starts with";
  const int needed =
      route.pipelined ? pipeline_registers(problem, geometry, s, target) : registers_needed(problem, route, s);
  if (needed > geometry.consumer_registers) {
    return fmt::format("it needs about {} registers, of {}", needed, geometry.consumer_registers);
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> refusal(const LinearProblem& problem, const WideRoute& route, const WideSchedule& s,
                                   const ptx::Target& target) {
  if (s.integers && !may_multiply_integers(problem, target))
    return "integers needs GGUF or integer weights, Q8_1 input or the precision int8, and a target without wgmma";
  if (auto reason = tile_refusal(problem, route, s)) return reason;
  if (auto reason = ring_refusal(route, s)) return reason;
  if (auto reason = route.pipelined ? pipeline_refusal(route, s) : warpgroup_refusal(problem, route, s)) return reason;
  if (auto reason = swap_refusal(problem, route, s)) return reason;
  if (auto reason = store_refusal(route, s)) return reason;
  return size_refusal(problem, route, s, target);
}

}  // namespace ptxgen::emitters
