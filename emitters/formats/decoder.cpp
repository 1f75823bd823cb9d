#include "emitters/formats/decoder.hpp"

#include <stdexcept>

#include "ir/dsl/convert.hpp"

namespace ptxgen::emitters {

using namespace dsl;
using model::Element;

namespace {

constexpr std::uint32_t kScaleOfByteZero = 1 << 6;  // 2^-127 as a bf16, which is subnormal

U32 load_scale(const model::ScalePlane& plane, const WeightRow& row, const U32& column) {
  const int bytes = info(plane.element).block_bytes;
  return load(row.scales.at((row.first_column + column) / plane.columns, bytes), bytes);
}

Value as_pair(const Value& bits) { return bits.reinterpret(Type::BF16x2); }

/// A pair of bf16s times the scales of two columns.
Value times_scales(const Value& pair, const model::ScalePlane& plane, const WeightRow& row, const U32& first,
                   const U32& second) {
  if (plane.element == Element::UE8M0 && first.same_as(second)) return pair * ue8m0_pair(plane, row, first);
  const F32 low = planar_scaling(plane, row, first).scale, high = planar_scaling(plane, row, second).scale;
  const U32 heads = pick_halves(low.reinterpret(Type::U32), high.reinterpret(Type::U32), 1, 3);
  if (plane.element != Element::F32) return pair * as_pair(heads);
  const U32 tails = to_bf16_pair(low - half_to_float(heads, 0, Type::BF16), high - half_to_float(heads, 1, Type::BF16));
  return fma(pair, as_pair(heads), pair * as_pair(tails));
}

}  // namespace

std::unique_ptr<Decoder> make_decoder(const model::WeightFormat& format) {
  switch (format.kind) {
    case model::WeightKind::BlockFp8:
    case model::WeightKind::Fp8:
      return make_fp8_decoder(format.scales);
    case model::WeightKind::Fp4Planar:
      return make_fp4_decoder(*format.scales);
    case model::WeightKind::Q4_K:
      return make_q4_k_decoder();
    case model::WeightKind::Q5_K:
      return make_q5_k_decoder();
    case model::WeightKind::Q6_K:
      return make_q6_k_decoder();
    case model::WeightKind::Q4_0:
    case model::WeightKind::Q5_0:
    case model::WeightKind::Q5_1:
      return make_nibble_block_decoder(format.kind);
    case model::WeightKind::Q8_0:
      return make_q8_0_decoder();
    case model::WeightKind::BF16:
      return make_float_decoder(Type::BF16);
    case model::WeightKind::F16:
      return make_float_decoder(Type::F16);
  }
  throw std::logic_error("a weight format has no decoder");
}

U32 move_bits(const U32& word, const U32& from, const U32& to) {
  return word >> saturating_sub(from, to) << saturating_sub(to, from);
}

int integer_exponent(Type type) {
  return type == Type::U8 ? 0 : HalfFormat{type}.bias - 1 + HalfFormat{type}.mantissa_bits;
}

Words load_codes(const WeightRow& row, const Run& run, const U32& offset, int bytes) {
  return load_words(row.codes + offset, bytes, run.valid_columns * bytes / kRunColumns);
}

Scaling planar_scaling(const model::ScalePlane& plane, const WeightRow& row, const U32& column) {
  const U32 bits = load_scale(plane, row, column);
  if (plane.element == Element::BF16) return {half_to_float(bits, 0, Type::BF16)};
  if (plane.element == Element::F32) return {bits.reinterpret(Type::F32)};
  return {max(bits << 23, kScaleOfByteZero << 16).reinterpret(Type::F32)};
}

Value ue8m0_pair(const model::ScalePlane& plane, const WeightRow& row, const U32& column) {
  return as_pair(max(load_scale(plane, row, column) * in_both_halves(1 << 7), in_both_halves(kScaleOfByteZero)));
}

Words scale_pairs(Words codes, const model::ScalePlane& plane, const WeightRow& row, int group, const U32& member) {
  for (int run = 0; run < std::ssize(codes); ++run) {
    const U32 column =
        group * kGroupColumns + (plane.columns % kGroupColumns == 0 ? 0 : kRunColumns * run + 2 * member);
    const U32 next = plane.columns % 2 == 0 ? column : U32{column + 1};
    codes[run] = times_scales(as_pair(codes[run]), plane, row, column, next).reinterpret(Type::U32);
  }
  return codes;
}

}  // namespace ptxgen::emitters
