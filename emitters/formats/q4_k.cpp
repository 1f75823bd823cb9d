// q4_k: blocks of 256 weights in 144 bytes.
//
//     0      2      4                         16             48             80             112
//     | d    | dmin | 8 scales and 8 minima   | groups 0, 1  | groups 2, 3  | groups 4, 5  | groups 6, 7  |
//
// An even group has the low nibbles of its 32 bytes, and an odd group the high ones.
#include "emitters/formats/decoder.hpp"
#include "ir/dsl/convert.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;

constexpr int kBlockGroups = 8;
constexpr int kBlockBytes = 144;
constexpr int kHeaderBytes = 16;

/// Eight 6-bit fields as bytes. The first four are in the bytes of `word`; the others have their low four bits in
/// `nibbles` and their high two in the spare bits of `word`.
std::array<U32, 2> six_bit_fields(const U32& word, const U32& nibbles) {
  return {word & 0x3F3F'3F3F, select_bits(0x0F0F'0F0F, nibbles, word >> 2) & 0x3F3F'3F3F};
}

/// A byte that is read as an f16 has its value times this, and converts in a less busy unit than an integer does.
constexpr float kHalfStep = 0x1p-24F;

/// Field `index` times `kHalfStep`, and times 16 if `index` is even and `raise_even` is set.
F32 field(const std::array<U32, 2>& fields, const U32& index, bool raise_even) {
  constexpr int kZeroByte = 8;  // repeats a sign bit, and all are clear
  const int even_factor = raise_even ? 16 : 1;
  // One move takes a field and the next but one, which an unrolled caller asks for too.
  if (const auto known = index.constant()) {
    const U32& word = fields[*known / 4];
    const U32 pair =
        *known % 2 == 0 ? U32{(word & in_both_halves(0xFF)) * even_factor} : permute_bytes(word, 0, 0x4341);
    return half_to_float(pair, static_cast<int>(*known % 4 / 2), Type::F16);
  }
  const F32 value = half_to_float(permute_bytes(fields[0], fields[1], (kZeroByte << 4) + index), 0, Type::F16);
  return value * select(index % 2 == 0, static_cast<float>(even_factor), 1.0F);
}

/// Field `index` times `factor`, exactly. One move makes the float 128 + field, and an FMA takes the 128 off.
F32 field_times(const std::array<U32, 2>& fields, int index, const F32& factor) {
  const F32 offset = 128.0F;
  const U32 biased = permute_bytes(offset.reinterpret(Type::U32), fields[index / 4], 0x3400 | index % 4 << 8);
  return fma(biased.reinterpret(Type::F32), factor, factor * -offset);
}

class Q4KDecoder final : public Decoder {
 public:
  int run_bytes() const override { return kRunColumns; }

  U32 run_offset(const U32& group, const U32& run) const override {
    return group / kBlockGroups * kBlockBytes + kHeaderBytes + group % kBlockGroups / 2 * kGroupColumns +
           run * kRunColumns;
  }

  // A float's lowest 256 codes are evenly spaced, so a high nibble may stay where it is, 16 times too large.
  Words decode(const Words& bytes, const U32& group, Type type) const override {
    const std::uint32_t low_nibbles = type == Type::U8 ? 0x0F0F'0F0F : in_both_halves(0x0F);
    const U32 mask = select(group % 2 == 0, low_nibbles, low_nibbles << 4);
    if (type == Type::U8) return {bytes[0] & mask, bytes[1] & mask};
    return {bytes[0] & mask, bytes[0] >> 8 & mask, bytes[1] & mask, bytes[1] >> 8 & mask};
  }

  RunOrder order() const override { return {0, 2, 1, 3, 4, 6, 5, 7}; }
  int exponent(Type type) const override {
    return type == Type::U8 ? 0 : HalfFormat{type}.bias - 1 + HalfFormat{type}.mantissa_bits;
  }

  Scaling scaling(const WeightRow& row, const U32& column) const override {
    const U32 group = column / kGroupColumns, index = group % kBlockGroups;
    const Words header = load_words(row.codes + group / kBlockGroups * kBlockBytes, kHeaderBytes);
    return {.scale = field(six_bit_fields(header[1], header[3]), index, true),
            .block_scale = half_to_float(header[0], 0, Type::F16) * (1 / kHalfStep / 16),
            .minimum = field(six_bit_fields(header[2], header[3] >> 4), index, false),
            .block_minimum = half_to_float(header[0], 1, Type::F16) * (1 / kHalfStep)};
  }

  // A nibble at bit b of a word is, as a subnormal f32, its value times 2^(b - 149). So a mask and an FMA give a
  // weight.
  GroupPairs pairs(const WeightRow& row, const U32& /*member*/) const override {
    const Words header = load_words(row.codes, kHeaderBytes);
    const auto scales = six_bit_fields(header[1], header[3]), minima = six_bit_fields(header[2], header[3] >> 4);
    const F32 d = half_to_float(header[0], 0, Type::F16), dmin = half_to_float(header[0], 1, Type::F16);
    return [=](int group, const Words& fetched) {
      const int first_bit = 8 + group % 2 * 4, second_bit = first_bit + 8;
      const F32 second_scale = field_times(scales, group, d * power_of_two(149 - second_bit - kPairExponent));
      const F32 minimum = field_times(minima, group, dmin * -power_of_two(-kPairExponent));
      Words weights;
      for (const U32& bytes : fetched) {
        const auto nibble = [&](int bit) { return (bytes << 8 & 0xF << bit).reinterpret(Type::F32); };
        weights.push_back(to_bf16_pair(fma(nibble(first_bit), second_scale * 256.0F, minimum),
                                       fma(nibble(second_bit), second_scale, minimum)));
      }
      return weights;
    };
  }

  Words fetch(const WeightRow& row, int group, const U32& member) const override {
    Words pairs(kGroupColumns / kRunColumns);
    for (int run = 0; run < std::ssize(pairs); ++run)
      pairs[run] = load(row.codes + run_offset(group, run) + 2 * member, 2);
    return pairs;
  }

  float pair_unit() const override { return static_cast<float>(std::uint64_t{1} << kPairExponent); }

 private:
  /// The least that keeps the factor of a nibble at bit 8 finite under the largest d and scale.
  static constexpr int kPairExponent = 35;
};

}  // namespace

std::unique_ptr<Decoder> make_q4_k_decoder() { return std::make_unique<Q4KDecoder>(); }

}  // namespace ptxgen::emitters
