// fp4_planar: two E2M1 codes to a byte, and a plane of scales.
#include <stdexcept>

#include "emitters/formats/decoders.hpp"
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
  Fp4Decoder(const model::ScalePlane& scales, double whole_effort, int whole_registers)
      : Decoder({.order = {0, 4, 1, 5, 2, 6, 3, 7},
                 .load_bytes = 4,
                 .effort = {.codes = 1.125, .whole = whole_effort},
                 .whole_registers = whole_registers}),
        scales_(scales) {}

  Words decode(const WeightRow& row, const Run& run, Type half) const override {
    return eight_codes(load_codes(row, run, run.segment * (kSegmentColumns / 2) + run.index * 4, 4)[0], half);
  }

  // A byte is a pair, and a lane has one in each word. Two of them make the selector of a byte move, which looks up
  // four magnitudes; a selector's top bit, the code's sign, turns what it picks into zeros. So a second move gives a
  // bit for each code that is positive. Side by side and shifted, the two bytes are the bf16 of the code times -1/4:
  //
  //     000000p0 eeeeeeem  ->  p0eeeeee em000000
  WholeWeights whole(const WeightRow& row, const U32& member, Type type) const override {
    if (type != Type::BF16) return Decoder::whole(row, member, type);
    // ptxas would copy a constant table into a register before every use, but cannot tell that this is always zero.
    const U32 zero = row.codes.address().without_addend() >> 31;
    const U32 low_magnitudes = zero | 0xFB'FA'F8'00, high_magnitudes = 0xFF'FE'FD'FC, positive = zero | 0x0202'0202;
    const auto pairs = [=, this](int segment, const Words& bytes) {
      Words codes;
      for (const int word : {0, 2}) {
        const U32 nibbles = permute_bytes(bytes[word], bytes[word + 1], 0x40 + 0x11 * member);
        const U32 magnitudes = permute_bytes(low_magnitudes, high_magnitudes, nibbles & 0x7777);
        const U32 signs = permute_bytes(positive, positive, nibbles);
        for (const int interleave : {0x5140, 0x7362})
          codes.emplace_back(permute_bytes(magnitudes, signs, interleave) << 6);
      }
      return scale_pairs(codes, scales_, row, segment, member);
    };
    return {[=](int segment) { return load_words(row.piece(segment * kSegmentColumns / 2), kSegmentColumns / 2); },
            pairs};
  }

  float whole_unit(Type /*type*/) const override { return -4; }

  std::unique_ptr<Decoder> shuffled() const override;

  int exponent(Type half) const override { return HalfFormat{half}.bias - kBias; }
  Scaling scaling(const WeightRow& row, const U32& column) const override {
    return planar_scaling(scales_, row, column);
  }

 protected:
  model::ScalePlane scales_;

 private:
  static constexpr int kBias = 1;
};

/// A lane's columns are two whole segments, so it loads them and their scales at once.
class ShuffledFp4Decoder final : public Fp4Decoder {
 public:
  explicit ShuffledFp4Decoder(const model::ScalePlane& scales) : Fp4Decoder(scales, 0.5743, 20) {}

  WholeWeights whole(const WeightRow& row, const U32& member, Type type) const override {
    if (type != Type::BF16) throw std::logic_error("shuffled FP4 weights come only as bf16");
    std::array<Words, 2> codes;
    std::array<Value, 2> scales;
    for (int i = 0; i < 2; ++i) {
      codes[i] = load_words(row.piece((2 * member + i) * (kSegmentColumns / 2)), kSegmentColumns / 2);
      scales[i] = ue8m0_pair(row, (2 * member + i) * kSegmentColumns);
    }
    const Value raise = bf16_power_pair(exponent(Type::BF16));
    const auto pairs = [=](int segment, const Words& /*fetched*/) {
      Words weights = eight_codes(codes[segment / 4][segment % 4], Type::BF16);
      for (U32& pair : weights)
        pair = (pair.reinterpret(Type::BF16x2) * raise * scales[segment / 4]).reinterpret(Type::U32);
      return weights;
    };
    return {[](int /*segment*/) { return Words{}; }, pairs};
  }

  float whole_unit(Type /*type*/) const override { return 1; }
};

std::unique_ptr<Decoder> Fp4Decoder::shuffled() const { return std::make_unique<ShuffledFp4Decoder>(scales_); }

}  // namespace

std::unique_ptr<Decoder> make_fp4(const model::WeightFormat& format) {
  return std::make_unique<Fp4Decoder>(*format.scales, 0.9725, 8);
}

}  // namespace ptxgen::emitters
