#include "emitters/formats/decoder.hpp"

#include <stdexcept>

#include "ir/dsl/convert.hpp"
#include "ir/tile/mma.hpp"

namespace ptxgen::emitters {

using namespace dsl;

PlaneRow& WeightRow::of(model::PlaneRole role) {
  using enum model::PlaneRole;
  // clang-format off
  switch (role) {
    case Codes:       return words;
    case Scales:      return scales;
    case Zeros:       return zeros;
    case TensorScale: break;
  }
  // clang-format on
  throw std::logic_error("no row has a part of this plane");
}

RunValues Decoder::weights(const WeightRow& row, const Run& run) const {
  const Type type = traits_.exact_type;
  const Words codes = decode(row, run, type);
  RunValues weights;
  for (int i = 0; i < kRunColumns; ++i) {
    const int place = traits_.order[i];
    const U32 column = traits_.scale_columns % kRunColumns == 0
                           ? run.column(traits_.scale_per_half() && run.split ? place / 4 * 4 : 0)
                           : U32{run.column(0) + min(place, run.valid_columns - 1)};
    const Scaling own = scaling(row, column);
    const F32 code = half_to_float(codes[i / 2], i % 2, type), unit = power_of_two(exponent(type));
    // An f16 block scale has room for the unit. A planar scale may be as large as f32 allows.
    if (own.minimum) {
      weights[place] = fma(code, own.scale * (own.block_scale * unit), -F32{*own.minimum * own.block_minimum});
    } else {
      const F32 value = traits_.zero == 0 ? code * unit : fma(code, unit, -static_cast<float>(traits_.zero));
      weights[place] = value * (own.scale * own.block_scale);
    }
  }
  return weights;
}

// Each lane decodes its run, and the quad then trades pairs.
WholeWeights Decoder::whole(const WeightRow& row, const U32& member, Type type) const {
  const auto pairs = [=, this](int segment, const Words& /*fetched*/) {
    const RunValues values = weights(row, {.segment = segment, .index = member, .split = traits_.split_runs});
    Words own(kRunColumns / 2);
    for (int i = 0; i < std::ssize(own); ++i)
      own[i] = floats_to_pair(values[2 * i] * (1 / whole_unit(type)), values[2 * i + 1] * (1 / whole_unit(type)), type);
    if (!traits_.split_runs) return tile::transpose_in_quad(own, member);
    // In each half, pair p is number p % 2 of lane p / 2.
    Words traded;
    for (const int first : {0, 2}) {
      for (const int lanes : {0, 2}) {
        const auto from = [&](int i) { return tile::shuffle_in_quad(own[first + i], lanes + member / 2); };
        traded.emplace_back(select(member % 2 == 0, from(0), from(1)));
      }
    }
    return traded;
  };
  return {[](int /*segment*/) { return Words{}; }, pairs};
}

U32 move_bits(const U32& word, const U32& from, const U32& to) {
  return word >> saturating_sub(from, to) << saturating_sub(to, from);
}

constexpr std::uint32_t kBitsOf2To23 = 0x4B00'0000;

F32 small_integer(const U32& bits, int offset) {
  return (bits | kBitsOf2To23).reinterpret(Type::F32) - (0x1p23F + static_cast<float>(offset));
}

F32 byte_as_float(const U32& word, const U32& byte, int offset) {
  return permute_bytes(word, kBitsOf2To23, 0x7440 + byte).reinterpret(Type::F32) -
         (0x1p23F + static_cast<float>(offset));
}

Words widen_bytes(const U32& bytes) { return {permute_bytes(bytes, 0, 0x4140), permute_bytes(bytes, 0, 0x4342)}; }

Value times_floats(const Value& pair, const F32& low, const F32& high) {
  const U32 heads = pick_halves(low.reinterpret(Type::U32), high.reinterpret(Type::U32), 1, 3);
  const U32 tails = to_bf16_pair(low - half_to_float(heads, 0, Type::BF16), high - half_to_float(heads, 1, Type::BF16));
  return fma(pair, heads.reinterpret(Type::BF16x2), pair * tails.reinterpret(Type::BF16x2));
}

U32 opaque_zero(const WeightRow& row) {
  // The top bit of a shared address, repeated.
  return row.codes.space() == Space::Shared ? permute_bytes(row.codes.address().without_addend(), 0, 0xBBBB) : U32{0};
}

int integer_exponent(Type type) {
  return type == Type::U8 ? 0 : HalfFormat{type}.bias - 1 + HalfFormat{type}.mantissa_bits;
}

Words load_codes(const WeightRow& row, const Run& run, const U32& offset, int bytes) {
  return load_words(row.codes + offset, bytes, run.valid_columns * bytes / kRunColumns);
}

}  // namespace ptxgen::emitters
