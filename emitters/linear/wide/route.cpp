#include "emitters/linear/wide/route.hpp"

#include <algorithm>
#include <numeric>

#include "emitters/formats/activations.hpp"
#include "emitters/formats/weight_recipe.hpp"
#include "emitters/kit/card.hpp"
#include "emitters/linear/plane_stream.hpp"
#include "ir/tile/copy.hpp"
#include "ir/tile/running_sums.hpp"
#include "ir/tile/shared_tile.hpp"

namespace ptxgen::emitters {
namespace {

using model::Element;
using tile::kSwizzleBytes;

using tile::kPieceBytes;

constexpr std::int64_t kMostPitch = (std::int64_t{1} << 40) - 1;

/// The most that a tensor copy's box has along one axis.
constexpr int kMostBoxBytes = 256;

/// Every expert's block reads all the ids.
constexpr int kMostExperts = 4096;

/// Whether every row begins on a piece, at any size in range.
bool rows_are_aligned(std::int64_t align, Element element, const Extent& columns, int multiple,
                      std::optional<std::int64_t> stride) {
  const std::int64_t pitch = bytes_of(element, stride.value_or(columns.ranged ? multiple : columns.max));
  return align >= kPieceBytes && pitch % kPieceBytes == 0 && pitch <= kMostPitch;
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

bool has_f16_weights(const LinearProblem& problem) {
  const std::unique_ptr<Decoder> decoder = make_decoder(problem.weight);
  const bool loses_range =
      problem.is_exact() && (decoder->traits().scales != Scales::None || problem.input != Element::F16);
  return decoder->parts(dsl::Type::F16) == 1 && WeightRecipe::takes_f16(decoder->traits()) && !loses_range;
}

}  // namespace

WideRoute::WideRoute(const LinearProblem& problem, std::int64_t align, const ptx::Target& target, bool integers)
    : async_copies(target.has(ptx::Feature::AsyncCopies)),
      block_scaling(target.has(ptx::Feature::BlockScaling)),
      step_columns(step_columns_of(problem.weight.kind)) {
  const model::WeightInfo& weight = info(problem.weight.kind);
  const auto k_multiple = static_cast<int>(problem.weight.k_multiple());
  const bool aligned_x = rows_are_aligned(align, problem.input, problem.k, k_multiple, problem.x_stride);
  streamed_w = streams_codes(problem.weight);
  aligned_w = !streamed_w && rows_are_aligned(align, weight.codes, problem.k, k_multiple, {});
  skewed_w = !aligned_w && align >= kPieceBytes && has_blocks(problem.weight.kind);
  pieces_w = aligned_w || skewed_w || (streamed_w && align >= kPieceBytes);
  aligned_y = rows_are_aligned(align, problem.output, problem.n, 1, problem.y_stride) &&
              rows_are_aligned(align, problem.output, problem.n, 1, {});

  choose_product(problem, target, aligned_x);
  if (integers) choose_integers(problem);
  pairs_branches = problem.branches() > 1 && product != Product::StoredBytes && product != Product::StoredFloats;
  plan_x(problem, aligned_x);
  plan_weight_tile(problem);
}

void WideRoute::choose_product(const LinearProblem& problem, const ptx::Target& target, bool aligned_x) {
  const Element codes = info(problem.weight.kind).codes;
  const bool in_f16 = (problem.input == Element::F16 || codes == Element::F16) && has_f16_weights(problem);
  type = in_f16 || !target.has(ptx::Feature::Bf16) ? dsl::Type::F16 : dsl::Type::BF16;
  const bool w_in_parts = make_decoder(problem.weight)->parts(type) > 1;

  const std::int64_t scale_columns = problem.x_scale_columns();
  span_columns = static_cast<int>(std::gcd(scale_columns, kSwizzleBytes));
  const bool small_x = problem.input == Element::E4M3 && span_columns >= kSegmentColumns;
  const bool both_fp8 = small_x && codes == Element::E4M3, warpgroups = target.has(ptx::Feature::WarpgroupMma);
  product = is_linear_float(codes) && !w_in_parts ? Product::StoredFloats : Product::Decoded;
  if (both_fp8 && aligned_x && aligned_w && warpgroups) product = Product::StoredBytes;
  if ((both_fp8 || (small_x && block_scaling)) && aligned_x && card_for(target).rates.small_float_products != 0)
    product = Product::SmallFloats;
  scales_sums = (both_fp8 || product == Product::SmallFloats) && scale_columns != 0;
  pipelined = !warpgroups || (product == Product::Decoded && (scales_sums || w_in_parts));

  run_columns = pipelined ? tile::kMostWarpTerms : tile::kMostWarpgroupTerms;
  if (w_in_parts) run_columns /= 2;
  run_columns /= problem.run_shortening();
  if (problem.input == Element::E4M3 || problem.weight.is_rounded() || problem.may_round_x())
    run_columns *= 4;  // their bounds are ten times wider
}

// x gets one scale for each span: the columns over which the weights' scale is the same, or differs only by whole
// multiples, so that sums can stay integers.
void WideRoute::choose_integers(const LinearProblem& problem) {
  const DecoderTraits traits = make_decoder(problem.weight)->traits();
  product = Product::Integers;
  pipelined = scales_sums = true;
  by_multiples = traits.scales == Scales::ShortInBlock && !is_q8_1(problem.input);
  span_columns = std::max(static_cast<int>(std::gcd(traits.scale_columns, step_columns)), kSegmentColumns);
  if (is_q8_1(problem.input)) span_columns = kSegmentColumns;
  if (by_multiples) span_columns = step_columns;
  if (traits.offsets_vary && has_blocks(problem.weight.kind))
    summed_columns = by_multiples || traits.scale_per_half() ? kHalfColumns : kSegmentColumns;
}

void WideRoute::plan_x(const LinearProblem& problem, bool aligned_x) {
  const bool x_has_type = problem.input == (type == dsl::Type::F16 ? Element::F16 : Element::BF16);
  prepared = integers() || (!has_byte_x() && !(x_has_type && aligned_x));
  has_units = type == dsl::Type::F16 && !x_has_type && !has_byte_x() && !scales_sums;
  gathered = problem.routed() || (problem.stack && (pipelined || has_far_tokens(problem)));
  // x needs a high and a low row if one 16-bit value would lose too much. But unscaled E4M3 fits one bf16, and Q8_1 has
  // already lost more than a rounding to one loses. In its unit, an f16 holds a bf16.
  const bool long_values =
      (problem.input == Element::F32 || problem.input == Element::F16) && !x_has_type && !problem.may_round_x();
  x_parts = long_values || (problem.x_scale_columns() != 0 && !scales_sums) ? 2 : 1;
  box_columns = has_byte_x() ? kSwizzleBytes : kSwizzleBytes / 2;
}

void WideRoute::plan_weight_tile(const LinearProblem& problem) {
  const model::WeightInfo& weight = info(problem.weight.kind);
  step_bytes = bytes_of(weight.codes, step_columns);
  tile_bytes = streamed_w ? 0 : step_bytes;
  if (has_blocks(problem.weight.kind)) {
    tile_bytes = tile::conflict_free_pitch(
        tile::skewed_bytes(step_bytes, skewed_w ? weight.block.alignment : step_bytes), kPieceBytes);
  } else if (step_bytes > kSwizzleBytes) {
    tile_bytes = tile::conflict_free_pitch(step_bytes, 2 * kPieceBytes);
  }
  maps_w = !pipelined && aligned_w && tile_bytes <= kMostBoxBytes;
}

bool may_multiply_integers(const LinearProblem& problem, const ptx::Target& target) {
  return problem.has_integer_codes() && (is_q8_1(problem.input) || problem.precision == Precision::Int8) &&
         !target.has(ptx::Feature::WarpgroupMma);
}

std::optional<std::string> wide_obstacle(const LinearProblem& problem, const ptx::Target& target) {
  if (!target.has(ptx::Feature::Bf16) && !has_f16_weights(problem))
    return "the target multiplies only f16, which cannot hold these operands";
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
