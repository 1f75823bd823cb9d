#include "emitters/linear/wide/pipelined/schedule.hpp"

#include <algorithm>
#include <bit>

namespace ptxgen::emitters {
namespace {

using tile::ceil_div;
using Product = WideRoute::Product;

/// The loop's first stages are copied by code of their own.
constexpr int kMostPipelinedStages = 6;
constexpr int kMostWarpgroups = 4;

/// For Turing and Blackwell, ptxas starts the MMAs of many tiles before it works on the sums of the first.
bool ptxas_works_ahead(const ptx::Target& target) { return target.sm >= 100 || !target.has(ptx::Feature::AsyncCopies); }

/// Of the operands on their way to the MMAs, and of sums that have yet to be scaled.
int product_registers(const LinearProblem& problem, const WideGeometry& geometry, const WideSchedule& schedule) {
  const DecoderTraits traits = make_decoder(problem.weight)->traits();
  const int tiles = geometry.sum_tiles, sums = tiles * schedule.warp_width() / 2, of_x = schedule.warp_width() / 4;
  switch (geometry.product) {
    case Product::StoredFloats:
      return of_x + 8 * tiles;
    case Product::Decoded:
      return of_x + tiles * (traits.whole_registers + (schedule.shuffled ? 28 : 4)) +
             (geometry.scales_sums ? sums * 3 / 2 : 0);
    case Product::Integers:
      return (geometry.span_columns > 2 * kSegmentColumns ? sums : sums / 2) + 16 +
             tiles * (traits.whole_registers + 8);
    case Product::SmallFloats:
    case Product::StoredBytes:
      break;
  }
  return 16 + 24 * tiles;
}

/// Of what ptxas loads or works out for a row tile long before its use: a codebook's entries, minima, and a second
/// branch's rows.
int decoding_ahead_registers(const LinearProblem& problem, const WideRoute& route) {
  const DecoderTraits traits = make_decoder(problem.weight)->traits();
  const bool has_minima = traits.offsets_vary && traits.scales != Scales::ShortInBlock;
  return (traits.codebook_bytes() != 0 ? 20 : 0) + (has_minima ? 24 : 0) + (route.pairs_branches ? 16 : 0);
}

/// Of the addresses of gathered rows, and of pieces that pass through registers.
int copy_registers(const WideGeometry& geometry) {
  const int x_pieces = ceil_div(geometry.x_box.bytes(), geometry.threads * tile::kPieceBytes);
  const int of_x = geometry.gathered ? 4 * x_pieces + 24 * geometry.sum_tiles : 0;
  if (!geometry.pieces_w) return of_x + 28 + 48 * geometry.sum_tiles;
  return of_x + (geometry.async_copies ? 0 : 28);
}

bool has_ranged_matrix(const LinearProblem& problem) { return problem.n.ranged || problem.k.ranged; }

/// With a pitch that is given at launch, a thread's pieces no longer lie at constant offsets from each other. ptxas
/// then works out the address and the bounds of each before the loop.
int ranged_registers(const LinearProblem& problem, const WideGeometry& geometry) {
  constexpr int kForPiece = 6;
  const int bytes = geometry.x_box.bytes() + geometry.w_bytes();
  return has_ranged_matrix(problem) ? kForPiece * ceil_div(bytes, geometry.threads * tile::kPieceBytes) : 0;
}

}  // namespace

void WideGeometry::plan_pipeline(const LinearProblem& problem, const WideSchedule& schedule) {
  threads = consumers * schedule.x_warps * dsl::kWarpSize;
  consumer_registers = tile::registers_available(threads / dsl::kWarpSize * schedule.residents);

  tile::Allocator w_stage = plan_weight_stage(problem);
  if (scales_sums) x_scales_in_stage = w_stage.allocate(step_columns / span_columns * note_pitch(schedule));
  if (summed_columns != 0)
    x_sums_in_stage =
        w_stage.allocate(step_columns / summed_columns * (by_multiples ? 2 * schedule.width : note_pitch(schedule)));
  w_ring = {.stages = schedule.w_stages, .stage_bytes = w_stage.bytes(tile::kSwizzleBytes)};
  x_ring = {.stages = schedule.x_stages, .stage_bytes = schedule.x_boxes * x_box.bytes()};

  // A tile's sums leave through the stages, which are free by then.
  y_region = {0, schedule.warpgroups * schedule.x_warps * y_boxes.bytes()};
  tile::Allocator shared;
  x_region = shared.allocate(x_ring.stages * x_ring.stage_bytes);
  w_region = shared.allocate(w_ring.stages * w_ring.stage_bytes);
  shared.allocate(std::max(y_region.bytes - shared.bytes(), 0));
  codebook_region = shared.allocate(make_decoder(problem.weight)->traits().codebook_bytes());
  shared_bytes = shared.bytes();
}

std::optional<std::string> pipeline_refusal(const WideRoute& route, const WideSchedule& s) {
  if (s.cluster != 1 || s.cluster_sums || s.teams != 1 || s.lead != 0 || s.in_flight != 0 || s.narrow_width != 0)
    return "cluster, cluster_sums, teams, lead, in_flight and narrow_width need wgmma";
  if (s.x_warps < 1 || s.x_warps * s.warpgroups > kMostWarpgroups || s.width % (tile::kMmaColumns * s.x_warps) != 0)
    return "x_warps must leave each warp a multiple of 8 columns, and make at most 4 groups";
  if (!std::has_single_bit(static_cast<unsigned>(s.x_warps * s.warpgroups))) return "there must be 4, 8 or 16 warps";
  if (s.residents < 1 || s.residents > 4) return "residents must be from 1 to 4";
  if (std::max(s.w_stages, s.x_stages) > kMostPipelinedStages) return "there may be at most 6 stages with mma.sync";
  if (s.shuffled && route.has_byte_x()) return "only a 16-bit x can be shuffled";
  return std::nullopt;
}

tile::Pipeline::Reordering affordable_reordering(const LinearProblem& problem, const WideRoute& route,
                                                 const ptx::Target& target) {
  using enum tile::Pipeline::Reordering;
  if (!route.pieces_w || has_ranged_matrix(problem)) return BetweenPauses;
  const bool is_light = route.aligned_w && !route.gathered && decoding_ahead_registers(problem, route) == 0;
  return is_light && !ptxas_works_ahead(target) ? WithinStep : WithinTurn;
}

int pipeline_registers(const LinearProblem& problem, const WideGeometry& geometry, const WideSchedule& schedule,
                       const ptx::Target& target) {
  constexpr int kForAddresses = 40;
  const int totals = geometry.sum_tiles * schedule.warp_width() / 2 * (geometry.run_steps != 0 ? 2 : 1);
  const bool scales_late = geometry.has_byte_x() && ptxas_works_ahead(target);
  const int unscaled = scales_late ? std::max(3 * schedule.warp_width() - 112, 16) * geometry.sum_tiles : 0;
  const int decoded_ahead =
      geometry.sum_tiles * ceil_div(schedule.warp_width(), 128) * decoding_ahead_registers(problem, geometry);
  return totals + unscaled + product_registers(problem, geometry, schedule) + decoded_ahead + copy_registers(geometry) +
         ranged_registers(problem, geometry) + kForAddresses;
}

}  // namespace ptxgen::emitters
