#include "emitters/formats/weight_recipe.hpp"

#include <bit>
#include <numeric>

namespace ptxgen::emitters {
namespace {

/// Codes with a larger unit lie so near the end of their type's range that they must be raised, one way or another.
constexpr double kLargestPlainUnit = 0x1p14;

}  // namespace

bool WeightRecipe::takes_f16(const DecoderTraits& traits) { return traits.scale_columns % kHalfColumns == 0; }

WeightRecipe::WeightRecipe(const Decoder& decoder, const Needs& needs)
    : use(needs.use),
      step_columns(needs.step_columns),
      group_columns(static_cast<int>(std::gcd(decoder.traits().scale_columns, step_columns))),
      scaled(!needs.bare && decoder.traits().scales != Scales::None),
      unit(decoder.pair_unit(use)) {
  const DecoderTraits& traits = decoder.traits();
  const bool bf16 = use.type == dsl::Type::BF16, tiny = std::abs(unit) > kLargestPlainUnit;
  const bool in_block = traits.scales == Scales::ShortInBlock, has_offset = traits.offsets_vary || traits.zero != 0;

  // A fixed zero that is a power of two, times a short scale, is exact, and so can be the rest.
  const bool zero_can_rest = !traits.offsets_vary && std::has_single_bit(static_cast<unsigned>(traits.zero));
  const double rescaling = 2.0 * needs.row_sums / step_columns;
  mantissas_apart = bf16 && in_block && rescaling < (zero_can_rest ? 2 : 1);
  low_part = bf16 && scaled && traits.scales != Scales::Short && !mantissas_apart;

  // In bf16 the factor can raise tiny codes, unless that might make a scale infinite.
  const bool can_guard = scaled && shares_scales() && !needs.any_range;
  const bool factor_raises =
      bf16 && tiny && (in_block || can_guard) && (!has_offset || (zero_can_rest && mantissas_apart));
  levels = (tiny || has_offset) && !factor_raises;
  guarded = scaled && (!bf16 || (factor_raises && !in_block));
  if (factor_raises) factor = guarded ? 0x1p112F : 0x1p100F;
  if (guarded && !bf16) factor = 0x1p126F;

  // Levels stay halved, or weights near the largest f32 would round to infinity.
  if (levels) raise = std::min(HalfFormat{use.type}.bias, std::ilogb(unit) - 1);
  unit = std::ldexp(unit, -raise);
  instructions = (use.shuffled ? traits.effort.shuffled : traits.effort.pairs) + (levels ? 1 : 0) + (scaled ? 1 : 0) +
                 (low_part ? 1 : 0) + (mantissas_apart ? rescaling : 0);
}

}  // namespace ptxgen::emitters
