#include "emitters/formats/byte_codes.hpp"

#include "ir/dsl/convert.hpp"

namespace ptxgen::emitters {

using namespace dsl;

U32 Share::bytes(const Ptr& field) const {
  if (!in_pairs_) return load(field + member_ * 4, 4, exists_);
  const Ptr pair = field + member_ * 2;
  return pick_halves(load(pair, 2, exists_), load(pair + 8, 2, exists_), 0, 2);
}

std::array<U32, 2> Share::fifth_bits(const Ptr& field) const {
  const U32 own = load(field, 4, exists_) >> member_ * (in_pairs_ ? 2 : 4);
  const U32 nibbles = in_pairs_ ? select_bits(in_both_halves(3), own, own >> 6) : own;
  // The product has four copies of the nibble, each seven bits above the last.
  const auto spread = [](const U32& nibble) { return (nibble & 0xF) * 0x0204'0810 & in_all_bytes(0x10); };
  return {spread(nibbles), spread(nibbles >> kHalfColumns)};
}

ByteCodeDecoder::ByteCodeDecoder(DecoderTraits traits)
    : Decoder([&] {
        traits.load_bytes = 4;
        traits.split_runs = true;
        return traits;
      }()) {}

int ByteCodeDecoder::registers(const CodeUse& use) const {
  const int gathering = 8 * use.column_tiles;
  if (!traits().scale_per_half()) return gathering;
  if (use.column_tiles > 1) return gathering + (use.type == Type::BF16 ? 0 : 32);
  return gathering + (use.input == model::Element::F32 ? 8 : 0);
}

Words ByteCodeDecoder::decode(const WeightRow& row, const Run& run, Type type) const {
  Words decoded;
  for (int half = 0; half < 2; ++half) {
    const U32 bytes = codes(row.codes, run.segment, half, Share::of_run(run));
    if (type == Type::U8) {
      decoded.push_back(bytes);
    } else {
      decoded.insert(decoded.end(), {permute_bytes(bytes, 0, 0x4140), permute_bytes(bytes, 0, 0x4342)});
    }
  }
  return decoded;
}

// One byte move makes the float base + code, and an FMA takes the base off. The base is the smaller of two that has
// room for the code, so that its product with a scale stays exact.
WholeWeights ByteCodeDecoder::whole(const WeightRow& row, const U32& member, Type type) const {
  const auto fetch = [=, this](int segment) {
    const Share share = Share::of_pairs(member);
    return Words{codes(row.codes, segment, 0, share), codes(row.codes, segment, 1, share)};
  };
  const int byte = traits().zero < 128 ? 2 : 1;
  const F32 base = byte == 2 ? 128.0F : 32768.0F;
  const auto pairs = [=, this](int segment, const Words& fetched) {
    Words weights;
    for (int half = 0; half < 2; ++half) {
      const Scaling of_half = scaling(row, segment * kSegmentColumns + half * kHalfColumns);
      const F32 scale = of_half.scale * of_half.block_scale;
      F32 offset = scale * -F32{base + static_cast<float>(traits().zero)};
      if (of_half.minimum) offset = fma(*of_half.minimum, -of_half.block_minimum, offset);
      const auto weight = [&](int i) {
        const U32 biased = permute_bytes(fetched[half], base.reinterpret(Type::U32), 0x7444 ^ (4 ^ i) << 4 * byte);
        return fma(biased.reinterpret(Type::F32), scale, offset);
      };
      weights.insert(weights.end(),
                     {floats_to_pair(weight(0), weight(1), type), floats_to_pair(weight(2), weight(3), type)});
    }
    return weights;
  };
  return {fetch, pairs};
}

F32 load_half(const Ptr& field) { return half_to_float(load(field, 2), 0, Type::F16); }

}  // namespace ptxgen::emitters
