// block_fp8: one E4M3 code to a byte, and a plane of scales.
#include "emitters/formats/decoder.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;

class Fp8Decoder final : public Decoder {
 public:
  explicit Fp8Decoder(const model::ScalePlane& scales) : scales_(scales) {}

  int run_bytes() const override { return kRunColumns; }
  U32 run_offset(const U32& group, const U32& run) const override { return group * kGroupColumns + run * kRunColumns; }

  // Each byte is sign-extended to 16 bits and shifted until its mantissa meets the float's:
  //
  //     ssssssss seeeemmm  ->  s0000eee emmm0000  (bf16)
  Words decode(const Words& bytes, const U32& /*group*/, Type half) const override {
    const int shift = HalfFormat{half}.mantissa_bits - kMantissaBits;
    const auto pair = [&](const U32& word, int extend_two_bytes) {
      return permute_bytes(word, 0, extend_two_bytes) << shift & in_both_halves(0x8000 | 0x7F << shift);
    };
    return {pair(bytes[0], 0x9180), pair(bytes[0], 0xB3A2), pair(bytes[1], 0x9180), pair(bytes[1], 0xB3A2)};
  }

  RunOrder order() const override { return {0, 1, 2, 3, 4, 5, 6, 7}; }
  int exponent(Type half) const override { return HalfFormat{half}.bias - kBias; }
  Scaling scaling(const WeightRow& row, const U32& column) const override {
    return planar_scaling(scales_, row, column);
  }

 private:
  static constexpr int kMantissaBits = 3;
  static constexpr int kBias = 7;

  model::ScalePlane scales_;
};

}  // namespace

std::unique_ptr<Decoder> make_fp8_decoder(const model::ScalePlane& scales) {
  return std::make_unique<Fp8Decoder>(scales);
}

}  // namespace ptxgen::emitters
