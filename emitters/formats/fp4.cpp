// fp4_planar: two E2M1 codes to a byte, and a plane of scales.
#include "emitters/formats/planar_scales.hpp"

namespace ptxgen::emitters {
namespace {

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

class Fp4Decoder : public Decoder {
 public:
  explicit Fp4Decoder(const model::ScalePlane& scales) : scales_(scales) {}

  CodeTraits traits() const override { return {.order = {0, 4, 1, 5, 2, 6, 3, 7}, .load_bytes = 4}; }

  Words decode(const WeightRow& row, const Run& run, Type half) const override {
    return eight_codes(load_codes(row, run, run.group * (kGroupColumns / 2) + run.index * 4, 4)[0], half);
  }

  // A byte is a pair, and a lane has one in each word. Two of them make the selector of a byte move, which looks up
  // four magnitudes; a selector's top bit, the code's sign, turns what it picks into zeros. So a second move gives a
  // bit for each code that is positive. Side by side and shifted, the two bytes are the bf16 of the code times -1/4:
  //
  //     000000p0 eeeeeeem  ->  p0eeeeee em000000
  GroupPairs pairs(const WeightRow& row, const U32& member, Type /*type*/) const override {
    // ptxas would copy a constant table into a register before every use, but cannot tell that this is always zero.
    const U32 zero = row.codes.address().without_addend() >> 31;
    const U32 low_magnitudes = zero | 0xFB'FA'F8'00, high_magnitudes = 0xFF'FE'FD'FC, positive = zero | 0x0202'0202;
    return [=, this](int group, const Words& bytes) {
      Words codes;
      for (const int word : {0, 2}) {
        const U32 nibbles = permute_bytes(bytes[word], bytes[word + 1], 0x40 + 0x11 * member);
        const U32 magnitudes = permute_bytes(low_magnitudes, high_magnitudes, nibbles & 0x7777);
        const U32 signs = permute_bytes(positive, positive, nibbles);
        for (const int interleave : {0x5140, 0x7362})
          codes.emplace_back(permute_bytes(magnitudes, signs, interleave) << 6);
      }
      return scale_pairs(codes, scales_, row, group, member);
    };
  }

  float pair_unit() const override { return -4; }

  Words fetch(const WeightRow& row, int group, const U32& /*member*/) const override {
    return load_words(row.piece(group * kGroupColumns / 2), kGroupColumns / 2);
  }

  int exponent(Type half) const override { return HalfFormat{half}.bias - kBias; }
  Scaling scaling(const WeightRow& row, const U32& column) const override {
    return planar_scaling(scales_, row, column);
  }

 protected:
  model::ScalePlane scales_;

 private:
  static constexpr int kBias = 1;
};

/// A lane's columns are two whole groups, so it loads them and their scales at once.
class ShuffledFp4Decoder final : public Fp4Decoder {
 public:
  using Fp4Decoder::Fp4Decoder;

  GroupPairs pairs(const WeightRow& row, const U32& member, Type /*type*/) const override {
    std::array<Words, 2> codes;
    std::array<Value, 2> scales;
    for (int i = 0; i < 2; ++i) {
      codes[i] = load_words(row.piece((2 * member + i) * (kGroupColumns / 2)), kGroupColumns / 2);
      scales[i] = ue8m0_pair(scales_, row, (2 * member + i) * kGroupColumns);
    }
    const Value raise = bf16_power_pair(exponent(Type::BF16));
    return [=](int group, const Words& /*fetched*/) {
      Words weights = eight_codes(codes[group / 4][group % 4], Type::BF16);
      for (U32& pair : weights)
        pair = (pair.reinterpret(Type::BF16x2) * raise * scales[group / 4]).reinterpret(Type::U32);
      return weights;
    };
  }

  Words fetch(const WeightRow& /*row*/, int /*group*/, const U32& /*member*/) const override { return {}; }
  float pair_unit() const override { return 1; }
};

}  // namespace

std::unique_ptr<Decoder> make_fp4_decoder(const model::ScalePlane& scales) {
  return std::make_unique<Fp4Decoder>(scales);
}

std::unique_ptr<Decoder> make_shuffled_decoder(const model::WeightFormat& format) {
  return std::make_unique<ShuffledFp4Decoder>(*format.scales);
}

}  // namespace ptxgen::emitters
