// q4_k: blocks of 256 weights in 144 bytes.
//
//     0      2      4                         16             48             80             112
//     | d    | dmin | 8 scales and 8 minima   | groups 0, 1  | groups 2, 3  | groups 4, 5  | groups 6, 7  |
//
// An even group has the low nibbles of its 32 bytes, and an odd group the high ones.
#include "emitters/formats/k_header.hpp"
#include "ir/dsl/convert.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;

constexpr int kBlockBytes = 144;

Ptr block_of(const WeightRow& row, const U32& group) { return row.codes + group / KHeader::kGroups * kBlockBytes; }

U32 run_offset(const U32& group, const U32& run) {
  return group / KHeader::kGroups * kBlockBytes + KHeader::kBytes + group % KHeader::kGroups / 2 * kGroupColumns +
         run * kRunColumns;
}

/// Field `index` times `factor`, exactly. One move makes the float 128 + field, and an FMA takes the 128 off.
F32 field_times(const KHeader::Fields& fields, int index, const F32& factor) {
  const F32 offset = 128.0F;
  const U32 biased = permute_bytes(offset.reinterpret(Type::U32), fields[index / 4], 0x3400 | index % 4 << 8);
  return fma(biased.reinterpret(Type::F32), factor, factor * -offset);
}

class Q4KDecoder final : public Decoder {
 public:
  CodeTraits traits() const override { return {.order = {0, 2, 1, 3, 4, 6, 5, 7}}; }

  // A float's lowest 256 codes are evenly spaced, so a high nibble may stay where it is, 16 times too large.
  Words decode(const WeightRow& row, const Run& run, Type type) const override {
    const Words bytes = load_codes(row, run, run_offset(run.group, run.index), kRunColumns);
    const std::uint32_t low_nibbles = type == Type::U8 ? 0x0F0F'0F0F : in_both_halves(0x0F);
    const U32 mask = select(run.group % 2 == 0, low_nibbles, low_nibbles << 4);
    if (type == Type::U8) return {bytes[0] & mask, bytes[1] & mask};
    return {bytes[0] & mask, bytes[0] >> 8 & mask, bytes[1] & mask, bytes[1] >> 8 & mask};
  }

  int exponent(Type type) const override { return integer_exponent(type); }

  Scaling scaling(const WeightRow& row, const U32& column) const override {
    const U32 group = column / kGroupColumns;
    return KHeader{block_of(row, group)}.scaling(group % KHeader::kGroups, true);
  }

  // A nibble at bit b of a word is, as a subnormal f32, its value times 2^(b - 149). So a mask and an FMA give a
  // weight.
  GroupPairs pairs(const WeightRow& row, const U32& /*member*/, Type /*type*/) const override {
    return [header = KHeader{row.codes}](int group, const Words& fetched) {
      const int first_bit = 8 + group % 2 * 4, second_bit = first_bit + 8;
      const F32 second_scale =
          field_times(header.scales, group, header.d * power_of_two(149 - second_bit - kPairExponent));
      const F32 minimum = field_times(header.minima, group, header.dmin * -power_of_two(-kPairExponent));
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
