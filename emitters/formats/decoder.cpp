#include "emitters/formats/decoder.hpp"

#include <stdexcept>

#include "ptxgen/dsl/convert.hpp"
#include "ptxgen/tile/mma.hpp"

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

// Each lane decodes a whole run. Unless x is shuffled to suit that, the quad then trades pairs.
CodePairs Decoder::pairs(const WeightRow& row, const U32& member, const PairUse& use) const {
  const auto fetch = [=, this](int segment) {
    return decode(row, use.shuffled ? Run{2 * member + segment / 4, segment % 4} : Run{segment, member}, use.type);
  };
  const auto trade = [=, this](int /*segment*/, const Words& codes) {
    if (use.shuffled) return codes;
    Words neighbours;
    for (int place = 0; place < kRunColumns; place += 2) {
      const int low = position_of(place, traits_.order), high = position_of(place + 1, traits_.order);
      neighbours.push_back(pick_halves(codes[low / 2], codes[high / 2], low % 2, 2 + high % 2));
    }
    return tile::transpose_in_quad(neighbours, member);
  };
  return {fetch, trade};
}

U32 opaque_zero(const WeightRow& row) {
  // The top bit of a shared address, repeated.
  return row.codes.space() == Space::Shared ? permute_bytes(row.codes.address().without_addend(), 0, 0xBBBB) : U32{0};
}

int integer_exponent(Type type) {
  return type == Type::U8 ? 0 : HalfFormat{type}.bias - 1 + HalfFormat{type}.mantissa_bits;
}

Words load_codes(const WeightRow& row, const Run& run, const U32& offset, int bytes) {
  return load_words(row.piece(offset), bytes, run.valid_columns * bytes / kRunColumns);
}

Words load_split_codes(const WeightRow& row, const Run& run, const U32& offset, int bits) {
  const int bytes = bits / 2;
  const auto half = [&](int which) {
    const U32 first = offset + which * 4 * bytes;
    return load(row.piece(first & -16) + first % 16 + run.index * bytes, bytes, run.valid_columns != 0);
  };
  return {half(0), half(1)};
}

}  // namespace ptxgen::emitters
