// q4_k: blocks of 256 weights in 144 bytes.
//
//     0      2      4                         16             48             80             112
//     | d    | dmin | 8 scales and 8 minima   | segments 0, 1  | segments 2, 3  | segments 4, 5  | segments 6, 7  |
//
// An even segment has the low nibbles of its 32 bytes, and an odd segment the high ones.
#include "emitters/formats/decoders.hpp"
#include "emitters/formats/k_header.hpp"
#include "ir/dsl/convert.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;

constexpr int kBlockBytes = 144;

Ptr block_of(const WeightRow& row, const U32& segment) {
  return row.codes + segment / KHeader::kSegments * kBlockBytes;
}

U32 run_offset(const U32& segment, const U32& run) {
  return segment / KHeader::kSegments * kBlockBytes + KHeader::kBytes +
         segment % KHeader::kSegments / 2 * kSegmentColumns + run * kRunColumns;
}

/// Field `index` times `factor`, exactly. One move makes the float 128 + field, and an FMA takes the 128 off.
F32 field_times(const KHeader::Fields& fields, int index, const F32& factor) {
  const F32 offset = 128.0F;
  const U32 biased = permute_bytes(offset.reinterpret(Type::U32), fields[index / 4], 0x3400 | index % 4 << 8);
  return fma(biased.reinterpret(Type::F32), factor, factor * -offset);
}

class Q4KDecoder final : public Decoder {
 public:
  Q4KDecoder() : Decoder({.order = {0, 2, 1, 3, 4, 6, 5, 7}, .effort = {1, 1, 1}, .interleaves = true}) {}

  int registers(const CodeUse& use) const override {
    return 8 * use.column_tiles + (use.type == Type::F16 && use.column_tiles > 1 ? 4 : 0);
  }

  // A float's lowest 256 codes are evenly spaced, so a high nibble may stay where it is, 16 times too large.
  Words decode(const WeightRow& row, const Run& run, Type type) const override {
    const Words bytes = load_codes(row, run, run_offset(run.segment, run.index), kRunColumns);
    const std::uint32_t low_nibbles = type == Type::U8 ? 0x0F0F'0F0F : in_both_halves(0x0F);
    const U32 mask = select(run.segment % 2 == 0, low_nibbles, low_nibbles << 4);
    if (type == Type::U8) return {bytes[0] & mask, bytes[1] & mask};
    return {bytes[0] & mask, bytes[0] >> 8 & mask, bytes[1] & mask, bytes[1] >> 8 & mask};
  }

  int exponent(Type type) const override { return integer_exponent(type); }

  Scaling scaling(const WeightRow& row, const U32& column) const override {
    const U32 segment = column / kSegmentColumns;
    return KHeader{block_of(row, segment)}.scaling(segment % KHeader::kSegments, true);
  }

  // A nibble at bit b of a word is, as a subnormal f32, its value times 2^(b - 149). So a mask and an FMA give a
  // weight.
  WholeWeights whole(const WeightRow& row, const U32& member, Type type) const override {
    if (type != Type::BF16) return Decoder::whole(row, member, type);
    const auto fetch = [=](int segment) {
      Words bytes(kSegmentColumns / kRunColumns);
      for (int run = 0; run < std::ssize(bytes); ++run)
        bytes[run] = load(row.codes + run_offset(segment, run) + 2 * member, 2);
      return bytes;
    };
    const auto pairs = [header = KHeader{row.codes}](int segment, const Words& fetched) {
      const int first_bit = 8 + segment % 2 * 4, second_bit = first_bit + 8;
      const F32 second_scale =
          field_times(header.scales, segment, header.d * power_of_two(149 - second_bit - kPairExponent));
      const F32 minimum = field_times(header.minima, segment, header.dmin * -power_of_two(-kPairExponent));
      Words weights;
      for (const U32& bytes : fetched) {
        const auto nibble = [&](int bit) { return (bytes << 8 & 0xF << bit).reinterpret(Type::F32); };
        weights.push_back(to_bf16_pair(fma(nibble(first_bit), second_scale * 256.0F, minimum),
                                       fma(nibble(second_bit), second_scale, minimum)));
      }
      return weights;
    };
    return {fetch, pairs};
  }

  float whole_unit(Type type) const override {
    return type == Type::BF16 ? static_cast<float>(std::uint64_t{1} << kPairExponent) : 1;
  }

 private:
  /// The least that keeps the factor of a nibble at bit 8 finite under the largest d and scale.
  static constexpr int kPairExponent = 35;
};

}  // namespace

std::unique_ptr<Decoder> make_q4_k(const model::WeightFormat& /*format*/) { return std::make_unique<Q4KDecoder>(); }

}  // namespace ptxgen::emitters
