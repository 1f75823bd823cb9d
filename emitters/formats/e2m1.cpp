#include "emitters/formats/e2m1.hpp"

namespace ptxgen::emitters {

using namespace dsl;

// A sign has further to go than its magnitude. One merge of two shifted copies does that for two nibbles of each
// half at once, if they are chosen so that their fields interleave. For bf16:
//
//     ........ SEEMseem  ->  S...s..E EM.eem..  ->  S000000E EM000000
//                                               ->  s000000e em000000
Words eight_codes(const U32& word, Type half) {
  const int magnitude_at = HalfFormat{half}.mantissa_bits - 1;
  const int nibbles_apart = half == Type::BF16 ? 1 : 2;
  const std::uint32_t magnitude = in_both_halves(7 << magnitude_at), code = magnitude | in_both_halves(0x8000);
  Words pairs(kRunColumns / 2);
  for (const int upper : {nibbles_apart, 3}) {
    const U32 both = select_bits(magnitude | magnitude >> 4 * nibbles_apart, move_bits(word, 4 * upper, magnitude_at),
                                 move_bits(word, 4 * upper, 12));
    pairs[upper] = both & code;
    pairs[upper - nibbles_apart] = both << 4 * nibbles_apart & code;
  }
  return pairs;
}

// A byte move looks up four magnitudes. A selector's top bit, the code's sign, turns what it picks into zeros, so a
// second move gives a bit for each code that is positive. Side by side and shifted, the two bytes are a float:
//
//     000000p0 eeeeeeem  ->  p0eeeeee em000000  (bf16)
//     000000p0 eeeem000  ->  p0eeeem0 00000000  (f16)
Words four_codes(const U32& nibbles, bool alternate, Type half, const WeightRow& row) {
  const auto [low, high] =
      half == Type::BF16 ? std::pair{0xFB'FA'F8'00, 0xFF'FE'FD'FC} : std::pair{0xD8'D0'C0'00, 0xF8'F0'E8'E0};
  const U32 magnitudes = permute_bytes(opaque_zero(row) | low, high, nibbles & 0x7777);
  const U32 positive = opaque_zero(row) | 0x0202'0202, signs = permute_bytes(positive, positive, nibbles);
  return {permute_bytes(magnitudes, signs, alternate ? 0x6240 : 0x5140) << 6,
          permute_bytes(magnitudes, signs, alternate ? 0x7351 : 0x7362) << 6};
}

}  // namespace ptxgen::emitters
