// fp8 and block_fp8: one E4M3 code to a byte, and for the second a plane of scales.
#include <algorithm>

#include "emitters/formats/decoders.hpp"
#include "emitters/formats/planar_scales.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;

DecoderTraits traits_of(const std::optional<model::ScalePlane>& scales) {
  DecoderTraits traits{.scale_columns = scales ? scales->columns : model::kWholeAxis,
                       .effort = {.codes = 1.43, .whole = 1.05}};
  if (scales) traits.whole_registers = scales->columns % kSegmentColumns == 0 ? 8 : 32;
  return traits;
}

class Fp8Decoder final : public Decoder {
 public:
  explicit Fp8Decoder(const model::WeightFormat& format)
      : Decoder(traits_of(format.scales)), scales_(format.scales), is_rounded_(format.is_rounded()) {}

  Words decode(const WeightRow& row, const Run& run, Type half) const override {
    const Words bytes = load_codes(row, run, run.column(0), kRunColumns);
    const auto pair = [&](int word, int first) { return two_codes(bytes[word], 0, first, half); };
    return {pair(0, 0), pair(0, 1), pair(1, 0), pair(1, 1)};
  }

  WholeWeights whole(const WeightRow& row, const U32& member, Type type) const override {
    if (type != Type::BF16) return Decoder::whole(row, member, type);
    const auto fetch = [=](int segment) {
      Words bytes = load_words(row.piece(segment * kSegmentColumns), 16);
      std::ranges::copy(load_words(row.piece(segment * kSegmentColumns + 16), 16), std::back_inserter(bytes));
      return bytes;
    };
    const auto pairs = [=, this](int segment, const Words& bytes) {
      Words codes;
      const Value raise = bf16_power_pair(exponent(Type::BF16) - (is_rounded_ ? 1 : 0));
      for (const int word : {0, 2, 4, 6}) {
        const Value pair = two_codes(bytes[word], bytes[word + 1], member, Type::BF16).reinterpret(Type::BF16x2);
        codes.emplace_back((pair * raise).reinterpret(Type::U32));
      }
      return scales_ ? scale_pairs(codes, *scales_, row, segment, member) : codes;
    };
    return {fetch, pairs};
  }

  /// Weights that are rounded come halved, or those near the largest f32 would become infinite.
  float whole_unit(Type /*type*/) const override { return is_rounded_ ? 2 : 1; }

  std::unique_ptr<Decoder> unscaled() const override { return make_fp8({model::WeightKind::Fp8}); }

  int exponent(Type half) const override { return HalfFormat{half}.bias - kBias; }
  Scaling scaling(const WeightRow& row, const U32& column) const override {
    return scales_ ? planar_scaling(*scales_, row, column) : Scaling{1.0F};
  }

 private:
  static constexpr int kMantissaBits = 3;
  static constexpr int kBias = 7;

  // Pair `index` of the four in two words. Each byte is sign-extended to 16 bits and shifted until its mantissa meets
  // the float's:
  //
  //     ssssssss seeeemmm  ->  s0000eee emmm0000  (bf16)
  static U32 two_codes(const U32& low, const U32& high, const U32& index, Type half) {
    const int shift = HalfFormat{half}.mantissa_bits - kMantissaBits;
    return permute_bytes(low, high, 0x9180 + index * 0x2222) << shift & in_both_halves(0x8000 | 0x7F << shift);
  }

  std::optional<model::ScalePlane> scales_;
  bool is_rounded_;
};

}  // namespace

std::unique_ptr<Decoder> make_fp8(const model::WeightFormat& format) { return std::make_unique<Fp8Decoder>(format); }

}  // namespace ptxgen::emitters
