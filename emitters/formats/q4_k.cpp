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

/// Field `index` of eight 6-bit ones. The first four are in the bytes of `word`; the others have their low four bits
/// in `nibbles` and their high two in the spare bits of `word`.
F32 six_bit_field(const U32& word, const U32& nibbles, const U32& index) {
  const U32 first = word & 0x3F3F'3F3F, last = select_bits(0x0F0F'0F0F, nibbles, word >> 2) & 0x3F3F'3F3F;
  constexpr int kZeroExtend = 0x8880;  // repeats a sign bit, and all are clear
  if (const auto known = index.constant())
    return to_float(permute_bytes(*known < 4 ? first : last, 0, 0x4440 + *known % 4));
  return to_float(permute_bytes(first, last, kZeroExtend + index));
}

class Q4KDecoder final : public Decoder {
 public:
  int run_bytes() const override { return kRunColumns; }

  U32 run_offset(const U32& group, const U32& run) const override {
    return group / kBlockGroups * kBlockBytes + kHeaderBytes + group % kBlockGroups / 2 * kGroupColumns +
           run * kRunColumns;
  }

  // A float's lowest 256 codes are evenly spaced, so a high nibble may stay where it is, 16 times too large.
  Pairs decode(const Words& bytes, const U32& group, Type /*half*/) const override {
    const U32 mask = select(group % 2 == 0, in_both_halves(0x0F), in_both_halves(0xF0));
    return {bytes[0] & mask, bytes[0] >> 8 & mask, bytes[1] & mask, bytes[1] >> 8 & mask};
  }

  RunOrder order() const override { return {0, 2, 1, 3, 4, 6, 5, 7}; }
  int exponent(Type half) const override { return HalfFormat{half}.bias - 1 + HalfFormat{half}.mantissa_bits; }

  Scaling scaling(const WeightRow& row, const U32& column) const override {
    const U32 group = column / kGroupColumns, index = group % kBlockGroups;
    const Words header = load_words(row.codes + group / kBlockGroups * kBlockBytes, kHeaderBytes);
    return {.scale = six_bit_field(header[1], header[3], index) * select(group % 2 == 0, 1.0F, 1.0F / 16),
            .block_scale = half_to_float(header[0], 0, Type::F16),
            .minimum = six_bit_field(header[2], header[3] >> 4, index),
            .block_minimum = half_to_float(header[0], 1, Type::F16)};
  }
};

}  // namespace

std::unique_ptr<Decoder> make_q4_k_decoder() { return std::make_unique<Q4KDecoder>(); }

}  // namespace ptxgen::emitters
