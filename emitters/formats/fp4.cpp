// fp4_planar: two E2M1 codes to a byte, and a plane of scales.
#include "emitters/formats/decoder.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;

U32 shifted(const U32& word, int left) { return left >= 0 ? word << left : word >> -left; }

class Fp4Decoder final : public Decoder {
 public:
  explicit Fp4Decoder(const model::ScalePlane& scales) : scales_(scales) {}

  int run_bytes() const override { return kRunColumns / 2; }
  U32 run_offset(const U32& group, const U32& run) const override {
    return group * (kGroupColumns / 2) + run * run_bytes();
  }

  // A sign has further to go than its magnitude. One merge of two shifted copies does that for two nibbles of each
  // half at once, if they are chosen so that their fields interleave. For bf16:
  //
  //     ........ SEEMseem  ->  S...s..E EM.eem..  ->  S000000E EM000000
  //                                               ->  s000000e em000000
  Words decode(const Words& bytes, const U32& /*group*/, Type half) const override {
    const int magnitude_at = HalfFormat{half}.mantissa_bits - 1;
    const int nibbles_apart = half == Type::BF16 ? 1 : 2;
    const std::uint32_t magnitude = in_both_halves(7 << magnitude_at), code = magnitude | in_both_halves(0x8000);
    Words pairs(kRunColumns / 2);
    for (const int upper : {nibbles_apart, 3}) {
      const U32 both = select_bits(magnitude | magnitude >> 4 * nibbles_apart,
                                   shifted(bytes[0], magnitude_at - 4 * upper), shifted(bytes[0], 12 - 4 * upper));
      pairs[upper] = both & code;
      pairs[upper - nibbles_apart] = both << 4 * nibbles_apart & code;
    }
    return pairs;
  }

  // A byte is a pair. Products copy its nibbles to where they are wanted, in a less busy unit than shifts would:
  //
  //     SEEMseem  ->  000000SE EM000000 000000se em000000  ->  S000000E EM000000 s000000e em000000
  GroupPairs pairs(const WeightRow& row, const U32& member) const override {
    return [this, row, member](int group) {
      Words codes = load_words(row.piece(group * kGroupColumns / 2), kGroupColumns / 2);
      for (U32& code : codes) {
        const U32 nibbles = permute_bytes(code, 0, 0x4440 + member) * (1 << 6 | 1 << 18) & in_both_halves(0x03C0);
        code = nibbles * (1 | 1 << 6) & in_both_halves(0x81C0);
      }
      return scale_pairs(codes, exponent(Type::BF16), scales_, row, group, member);
    };
  }

  RunOrder order() const override { return {0, 4, 1, 5, 2, 6, 3, 7}; }
  int exponent(Type half) const override { return HalfFormat{half}.bias - kBias; }
  Scaling scaling(const WeightRow& row, const U32& column) const override {
    return planar_scaling(scales_, row, column);
  }

 private:
  static constexpr int kBias = 1;

  model::ScalePlane scales_;
};

}  // namespace

std::unique_ptr<Decoder> make_fp4_decoder(const model::ScalePlane& scales) {
  return std::make_unique<Fp4Decoder>(scales);
}

}  // namespace ptxgen::emitters
