#include "emitters/attention/attention.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "emitters/attention/kernels.hpp"
#include "emitters/kit/module_builder.hpp"
#include "ir/tile/ring.hpp"

namespace ptxgen::emitters {
namespace {

using model::Element;
using model::Expr;
using model::OperandRole;
using tile::ceil_div;
using tile::kMmaRows;
using Mask = AttentionProblem::Mask;

/// The merging step holds the parts of all splits in registers at once.
constexpr std::int64_t kMostSplits = 24;
/// From one variant's most tokens to the next one's.
constexpr int kVariantRatio = 4;

/// Tiles of keys are copied in aligned pieces.
bool can_tile(const AttentionProblem& problem, const Job& job) {
  constexpr int kPiece = tile::kPieceBytes;
  const Cache& cache = problem.cache;
  // sm_75 has no bf16, and too little shared memory for the largest heads.
  const bool has_room =
      job.target().has(ptx::Feature::Bf16) || (cache.element == Element::F16 && problem.q.head_dim <= 128);
  return has_room && job.align >= kPiece && bytes_of(cache.element, cache.row_stride) % kPiece == 0 &&
         bytes_of(cache.element, cache.head_stride) % kPiece == 0;
}

/// Whether tiles of 16 rows are too few to be worth larger ones.
bool are_few(const AttentionProblem& problem, std::int64_t tokens, const Card& card) {
  const std::int64_t row_tiles = ceil_div<std::int64_t>(tokens * problem.group(), kMmaRows);
  return row_tiles <= 2 || row_tiles * problem.cache.heads <= 2 * card.sms;
}

// With heads of 256, registers and shared memory hold half as many keys. The entries of an additive mask take the
// registers of half the keys.
AttentionTiles tiles_for_many(const AttentionProblem& problem, const Card& card) {
  const ptx::Target& target = card.target;
  const int shrink = problem.q.head_dim > 128 ? 2 : 1;
  const bool additive = problem.mask == Mask::Additive;
  if (target.has(ptx::Feature::WarpgroupMma))
    return {.row_warps = 8, .keys = (additive ? 64 : 128) / shrink, .skips = additive, .warpgroups = true};
  // A pipeline's warps keep step, so it takes a second block to multiply while one is at its softmax.
  const auto fits_twice = [&](int keys) {
    constexpr int kRows = 64, kStages = 2, kForUnits = 1024;
    return (kRows + 2 * kStages * keys) * 2 * problem.q.head_dim + kForUnits <= card.shared_bytes(2);
  };
  const int keys = fits_twice(64) && !additive ? 64 : 32;
  return {.row_warps = 4, .keys = keys, .skips = additive, .pipelined = true, .residents = fits_twice(keys) ? 2 : 1};
}

AttentionTiles tiles_for(const AttentionProblem& problem, std::int64_t tokens, const Card& card) {
  if (!are_few(problem, tokens, card)) return tiles_for_many(problem, card);
  const bool has_ring = card.target.has(ptx::Feature::AsyncCopies);
  const int keys = problem.q.head_dim > (has_ring ? 128 : 64) ? 32 : 64;
  // Any variant but the last has a guard on a ranged number of sequences.
  const std::int64_t sequences = problem.sequences.ranged && tokens < problem.q.m.max ? 1 : problem.sequences.max;
  const std::int64_t blocks =
      ceil_div<std::int64_t>(tokens * problem.group(), kMmaRows) * problem.cache.heads * sequences;
  const std::int64_t seen = std::min(problem.cache.n.max, problem.window.value_or(problem.cache.n.max));
  const std::int64_t splits = std::min({card.sms / blocks, seen / (2 * keys), kMostSplits});
  return {.key_warps = keys / kMmaRows,
          .keys = keys,
          .splits = static_cast<int>(std::max<std::int64_t>(splits, 1)),
          .pipelined = !has_ring};
}

/// The most tokens of each variant.
std::vector<std::int64_t> variant_edges(const AttentionProblem& problem, const Card& card) {
  std::vector<std::int64_t> edges;
  for (std::int64_t tokens = std::max(kMmaRows / problem.group(), 1);
       problem.q.m.ranged && tokens < problem.q.m.max && are_few(problem, tokens, card); tokens *= kVariantRatio) {
    if (!edges.empty() && tiles_for(problem, edges.back(), card).splits == tiles_for(problem, tokens, card).splits)
      edges.pop_back();
    edges.push_back(tokens);
  }
  edges.push_back(problem.q.m.max);
  return edges;
}

/// Sequences fill the card as tokens do, so with many of them the keys are split less.
Expr guard_of(const AttentionProblem& problem, const AttentionTiles& tiles, std::int64_t tokens) {
  if (tokens == problem.q.m.max) return 1;
  const Expr m = expression("m", problem.q.m);
  if (tiles.splits == 1 || !problem.sequences.ranged) return at_most(m, tokens);
  const Expr row_tiles = tiles.row_tiles(problem, m) * expression("sequences", problem.sequences);
  return min(at_most(m, tokens), at_most(row_tiles, tiles.row_tiles(problem, tokens)));
}

}  // namespace

void describe(const AttentionProblem& problem, model::Kernel& kernel) {
  const Expr own_tokens = declare(kernel, "m", problem.q.m, 0);
  const Expr n = declare(kernel, "n", problem.cache.n, 1);
  const Expr sequences = declare(kernel, "sequences", problem.sequences, 1);
  const Expr m = own_tokens * sequences, rows = (sequences - 1) * problem.sequence_rows + n;
  const HeadLayout cache = HeadLayout::of(problem.cache, problem.q.head_dim);
  kernel.operands = {HeadLayout::of_input(problem.q).operand("q", OperandRole::Input, m),
                     cache.operand("k_cache", OperandRole::Input, rows),
                     cache.operand("v_cache", OperandRole::Input, rows)};
  if (problem.mask == Mask::Causal) kernel.operands.push_back(list("positions", Element::I32, m));
  if (problem.mask == Mask::Additive) kernel.operands.push_back(matrix("mask", OperandRole::Input, Element::F16, m, n));
  if (problem.sinks) kernel.operands.push_back(list("sinks", Element::F32, problem.q.heads));
  kernel.operands.push_back(HeadLayout::of_output(problem.q).operand("y", OperandRole::Output, m));
}

Emitted emit(const AttentionProblem& problem, const Job& job) {
  ModuleBuilder module{
      fmt::format("{}: attention, {}; {} heads in the cache, {}, {}", job.interface.name, to_string(problem.q),
                  problem.cache.heads, info(problem.cache.element).name, to_string("n", problem.cache.n)),
      job.target()};
  if (!can_tile(problem, job)) {
    module.add({.guard = 1, .route = "plain"}, emit_plain_attention(job, job.entry_prefix(), problem));
    return module.finish();
  }
  // A variant asks for as much as any smaller m does, so that a workspace for the largest m serves them all.
  const Expr m = expression("m", problem.q.m), sequences = expression("sequences", problem.sequences);
  Expr earlier_workspace = 0;
  for (const std::int64_t tokens : variant_edges(problem, job.card)) {
    AttentionProblem part = problem;
    part.q.m.max = tokens;
    const AttentionTiles tiles = tiles_for(problem, tokens, job.card);
    model::Variant variant{guard_of(problem, tiles, tokens), "tiled",
                           fmt::format("rows={} keys={} splits={}", tiles.rows(), tiles.keys, tiles.splits)};
    variant.workspace_bytes = max(earlier_workspace, workspace_bytes(part, tiles, m) * sequences);
    earlier_workspace = max(earlier_workspace, workspace_bytes(part, tiles, tokens) * sequences);
    module.add(variant, emit_tiled_attention(job, fmt::format("{}_m{}", job.entry_prefix(), tokens), part, tiles));
  }
  return module.finish();
}

}  // namespace ptxgen::emitters
