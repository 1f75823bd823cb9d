#include "emitters/linear/wide/route.hpp"

#include <algorithm>
#include <numeric>

#include "emitters/formats/decoder.hpp"
#include "emitters/formats/weight_recipe.hpp"
#include "emitters/linear/plane_stream.hpp"
#include "ir/tile/copy.hpp"
#include "ir/tile/running_sums.hpp"
#include "ir/tile/shared_tile.hpp"

namespace ptxgen::emitters {
namespace {

using model::Element;
using tile::kSwizzleBytes;

constexpr int kPiece = tile::Stage::kPieceBytes;

constexpr std::int64_t kMostPitch = (std::int64_t{1} << 40) - 1;

/// The most that a tensor copy's box has along one axis.
constexpr int kMostBoxBytes = 256;

/// Every expert's block reads all the ids.
constexpr int kMostExperts = 4096;

/// Whether every row begins on a piece, at any size in range.
bool rows_are_aligned(std::int64_t align, Element element, const Extent& columns, int multiple,
                      std::optional<std::int64_t> stride) {
  const std::int64_t pitch = bytes_of(element, stride.value_or(columns.ranged ? multiple : columns.max));
  return align >= kPiece && pitch % kPiece == 0 && pitch <= kMostPitch;
}

/// Whether a tensor map cannot reach from one token to the next, over all its slots.
bool has_far_tokens(const LinearProblem& problem) {
  constexpr int kMostElementBytes = 4;
  const std::int64_t stride =
      std::max(problem.x_stride.value_or(problem.k.max), problem.y_stride.value_or(problem.n.max));
  return stride + kShuffledColumns > kMostPitch / kMostElementBytes / problem.slots();
}

/// Planar codes go 128 bytes of a row at a time, but at least the 64 columns of a box of x. GGUF's go 256 columns at a
/// time, or 128 where those would not fit one tensor copy.
int step_columns_of(model::WeightKind kind) {
  const Element codes = info(kind).codes;
  if (!has_blocks(kind))
    return std::max(kSwizzleBytes / info(codes).block_bytes * info(codes).block_values, kSwizzleBytes / 2);
  return bytes_of(codes, 256) < kMostBoxBytes ? 256 : 128;
}

}  // namespace

WideRoute::WideRoute(const LinearProblem& problem, std::int64_t align, const ptx::Target& target)
    : warpgroup_mma(target.has(ptx::Feature::WarpgroupMma)),
      tensor_copies(target.has(ptx::Feature::TensorCopies)),
      clusters(target.has(ptx::Feature::Clusters)),
      splits_registers(target.has(ptx::Feature::RegisterSplit)) {
  const model::WeightInfo& weight = info(problem.weight.kind);
  const auto k_multiple = static_cast<int>(problem.weight.k_multiple());
  const bool aligned_x = rows_are_aligned(align, problem.input, problem.k, k_multiple, problem.x_stride);
  streamed_w = streams_codes(problem.weight);
  aligned_w = !streamed_w && rows_are_aligned(align, weight.codes, problem.k, k_multiple, {});
  skewed_w = !aligned_w && align >= kPiece && has_blocks(problem.weight.kind);
  pieces_w = aligned_w || skewed_w || (streamed_w && align >= kPiece);
  aligned_y = rows_are_aligned(align, problem.output, problem.n, 1, problem.y_stride) &&
              rows_are_aligned(align, problem.output, problem.n, 1, {});

  const std::int64_t scale_columns = problem.x_scale_columns();
  span_columns = static_cast<int>(std::gcd(scale_columns, kSwizzleBytes));
  const bool both_fp8 =
      problem.input == Element::E4M3 && weight.codes == Element::E4M3 && span_columns >= kSegmentColumns;
  scales_sums = both_fp8 && scale_columns != 0;
  product = warpgroup_mma && !scales_sums ? Product::Warpgroups : Product::Warps;
  if (warpgroup_mma && both_fp8 && aligned_x && aligned_w) product = Product::StoredBytes;

  const std::unique_ptr<Decoder> decoder = make_decoder(problem.weight);
  const bool has_f16_weights = decoder->parts(dsl::Type::F16) == 1 && WeightRecipe::takes_f16(decoder->traits());
  const bool loses_range = problem.is_exact() && decoder->traits().scales != Scales::None;
  type = problem.input == Element::F16 && has_f16_weights && !loses_range ? dsl::Type::F16 : dsl::Type::BF16;
  const bool w_in_parts = decoder->parts(type) > 1;
  if (warpgroup_mma && is_linear_float(weight.codes)) product = w_in_parts ? Product::Warps : Product::StoredFloats;

  pairs_branches = problem.branches() > 1 && (product == Product::Warpgroups || product == Product::Warps);

  const bool x_has_type = problem.input == Element::BF16 || type == dsl::Type::F16;
  prepared = !bytes() && !(x_has_type && aligned_x);
  gathered = problem.routed() || (problem.stack && (!tensor_copies || has_far_tokens(problem)));
  // Unscaled E4M3 fits one bf16, and Q8_1 has already lost more than a rounding to one loses.
  const bool long_values = is_linear_float(problem.input) && !x_has_type && !problem.may_round_x();
  x_parts = long_values || (scale_columns != 0 && !scales_sums) ? 2 : 1;

  run_columns = product == Product::Warps ? tile::kMostWarpTerms : tile::kMostWarpgroupTerms;
  if (w_in_parts) run_columns /= 2;
  run_columns /= problem.run_shortening();
  if (problem.input == Element::E4M3 || problem.weight.is_rounded() || problem.may_round_x())
    run_columns *= 4;  // their bounds are ten times wider

  step_columns = step_columns_of(problem.weight.kind);
  step_bytes = bytes_of(weight.codes, step_columns);
  tile_bytes = streamed_w ? 0 : step_bytes;
  if (has_blocks(problem.weight.kind)) {
    tile_bytes = tile::conflict_free_pitch(
        tile::skewed_bytes(step_bytes, skewed_w ? weight.block.alignment : step_bytes), kPiece);
  } else if (step_bytes > kSwizzleBytes) {
    tile_bytes = tile::conflict_free_pitch(step_bytes, 2 * kPiece);
  }
  maps_w = tensor_copies && aligned_w && tile_bytes <= kMostBoxBytes;
  box_columns = bytes() ? kSwizzleBytes : kSwizzleBytes / 2;
}

std::optional<std::string> wide_obstacle(const LinearProblem& problem, const ptx::Target& target) {
  if (!target.has(ptx::Feature::AsyncCopies)) return "the target has no asynchronous copies";
  if (std::max({problem.m.max * problem.slots(), problem.n.max, problem.k.max}) > kMostWideSize)
    return "m, n or k is above 2^28";
  if (problem.routed() && problem.matrices() > kMostExperts) return "there are more than 4096 experts";
  if (problem.is_exact() && (problem.weight.is_rounded() || problem.input == Element::F32 ||
                             !make_decoder(problem.weight)->has_exact_codes()))
    return "the precision is exact, and x or the weights would lose bits";
  if (problem.x_scale_columns() % kSegmentColumns != 0 && problem.weight.is_rounded()) {
    return "e4m3 input leaves no room to round weights, and a scale block is not a multiple of 32 columns";
  }
  return std::nullopt;
}

}  // namespace ptxgen::emitters
