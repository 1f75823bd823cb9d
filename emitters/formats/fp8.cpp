// fp8 and block_fp8: one E4M3 code to a byte, and for the second a plane of scales.
#include <algorithm>

#include "emitters/formats/decoders.hpp"
#include "emitters/formats/planar_scales.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;

DecoderTraits traits_of(const std::optional<model::ScalePlane>& scales) {
  DecoderTraits traits{.scale_columns = scales ? scales->columns : model::kWholeAxis,
                       .scales = scales ? scales_of(*scales) : Scales::None,
                       .effort = {.codes = 1.43, .pairs = 4}};
  if (scales) traits.whole_registers = scales->columns % kSegmentColumns == 0 ? 12 : 32;
  return traits;
}

class Fp8Decoder final : public Decoder {
 public:
  explicit Fp8Decoder(const model::WeightFormat& format) : Decoder(traits_of(format.scales)), scales_(format.scales) {}

  Words decode(const WeightRow& row, const Run& run, Type half) const override {
    if (half == Type::E4M3) return load_split_codes(row, run, run.segment * kSegmentColumns, 8);
    const Words bytes = load_codes(row, run, run.column(0), kRunColumns);
    const auto pair = [&](int word, int first) { return two_codes(bytes[word], 0, first, half); };
    return {pair(0, 0), pair(0, 1), pair(1, 0), pair(1, 1)};
  }

  CodePairs pairs(const WeightRow& row, const U32& member, const PairUse& use) const override {
    const auto fetch = [=](int segment) {
      Words bytes = load_words(row.piece(segment * kSegmentColumns), 16);
      std::ranges::copy(load_words(row.piece(segment * kSegmentColumns + 16), 16), std::back_inserter(bytes));
      return bytes;
    };
    const auto pick = [=](int /*segment*/, const Words& bytes) {
      Words codes;
      for (const int word : {0, 2, 4, 6}) codes.push_back(two_codes(bytes[word], bytes[word + 1], member, use.type));
      return codes;
    };
    return {fetch, pick};
  }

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
};

}  // namespace

std::unique_ptr<Decoder> make_fp8(const model::WeightFormat& format) { return std::make_unique<Fp8Decoder>(format); }

}  // namespace ptxgen::emitters
