// fp8 and block_fp8: one E4M3 code to a byte, and for the second a plane of scales.
#include <algorithm>

#include "emitters/formats/planar_scales.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;

class Fp8Decoder final : public Decoder {
 public:
  explicit Fp8Decoder(const std::optional<model::ScalePlane>& scales) : scales_(scales) {}

  CodeTraits traits() const override { return {}; }

  Words decode(const WeightRow& row, const Run& run, Type half) const override {
    const Words bytes = load_codes(row, run, run.column(0), kRunColumns);
    const auto pair = [&](int word, int first) { return two_codes(bytes[word], 0, first, half); };
    return {pair(0, 0), pair(0, 1), pair(1, 0), pair(1, 1)};
  }

  GroupPairs pairs(const WeightRow& row, const U32& member, Type /*type*/) const override {
    return [this, row, member](int group, const Words& bytes) {
      Words codes;
      const Value raise = bf16_power_pair(exponent(Type::BF16) - (is_rounded() ? 1 : 0));
      for (const int word : {0, 2, 4, 6}) {
        const Value pair = two_codes(bytes[word], bytes[word + 1], member, Type::BF16).reinterpret(Type::BF16x2);
        codes.emplace_back((pair * raise).reinterpret(Type::U32));
      }
      return scales_ ? scale_pairs(codes, *scales_, row, group, member) : codes;
    };
  }

  /// Whole weights that are rounded come halved, or those near the largest f32 would become infinite.
  float pair_unit() const override { return is_rounded() ? 2 : 1; }

  Words fetch(const WeightRow& row, int group, const U32& /*member*/) const override {
    Words bytes = load_words(row.piece(group * kGroupColumns), 16);
    std::ranges::copy(load_words(row.piece(group * kGroupColumns + 16), 16), std::back_inserter(bytes));
    return bytes;
  }

  int exponent(Type half) const override { return HalfFormat{half}.bias - kBias; }
  Scaling scaling(const WeightRow& row, const U32& column) const override {
    return scales_ ? planar_scaling(*scales_, row, column) : Scaling{1.0F};
  }

 private:
  static constexpr int kMantissaBits = 3;
  static constexpr int kBias = 7;

  bool is_rounded() const { return scales_ && scales_->element != model::Element::UE8M0; }

  // Pair `index` of the four in two words. Each byte is sign-extended to 16 bits and shifted until its mantissa meets
  // the float's:
  //
  //     ssssssss seeeemmm  ->  s0000eee emmm0000  (bf16)
  static U32 two_codes(const U32& low, const U32& high, const U32& index, Type half) {
    const int shift = HalfFormat{half}.mantissa_bits - kMantissaBits;
    return permute_bytes(low, high, 0x9180 + index * 0x2222) << shift & in_both_halves(0x8000 | 0x7F << shift);
  }

  std::optional<model::ScalePlane> scales_;
};

}  // namespace

std::unique_ptr<Decoder> make_fp8_decoder(const std::optional<model::ScalePlane>& scales) {
  return std::make_unique<Fp8Decoder>(scales);
}

}  // namespace ptxgen::emitters
