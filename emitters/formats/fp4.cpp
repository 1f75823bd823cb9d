// fp4_planar and nvfp4_planar: two E2M1 codes to a byte, and a plane of scales.
#include <algorithm>
#include <stdexcept>

#include "emitters/formats/decoders.hpp"
#include "emitters/formats/e2m1.hpp"
#include "emitters/formats/planar_scales.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;

class Fp4Decoder : public Decoder {
 public:
  Fp4Decoder(const model::ScalePlane& scales, double whole_effort, int whole_registers)
      : Decoder({.order = scales.columns == kHalfColumns ? RunOrder{0, 2, 1, 3, 4, 6, 5, 7}
                                                         : RunOrder{0, 4, 1, 5, 2, 6, 3, 7},
                 .load_bytes = 4,
                 .split_runs = scales.columns == kHalfColumns,
                 .scale_columns = scales.columns,
                 .effort = {.codes = scales.columns == kHalfColumns ? 1.6 : 1.125, .whole = whole_effort},
                 .whole_registers = whole_registers}),
        scales_(scales) {}

  // With a scale for each half, the bytes are dealt so that no pair has a code of both halves.
  Words decode(const WeightRow& row, const Run& run, Type half) const override {
    const U32 first = run.segment * (kSegmentColumns / 2);
    if (!run.split) {
      const U32 word = load_codes(row, run, first + run.index * 4, 4)[0];
      return eight_codes(traits().scale_per_half() ? permute_bytes(word, 0, 0x3120) : word, half);
    }
    const auto two_bytes = [&](int offset) {
      return load(row.codes + first + run.index * 2 + offset, 2, run.valid_columns != 0);
    };
    return eight_codes(permute_bytes(two_bytes(0), two_bytes(kHalfColumns / 2), 0x5140), half);
  }

  int registers(const CodeUse& use) const override { return traits().scale_per_half() ? 16 * use.column_tiles : 0; }

  // A byte is a pair, and a lane has one in each word.
  WholeWeights whole(const WeightRow& row, const U32& member, Type type) const override {
    if (type != Type::BF16) return Decoder::whole(row, member, type);
    const auto pairs = [=, this](int segment, const Words& bytes) {
      Words codes;
      for (const int word : {0, 2}) {
        const U32 nibbles = permute_bytes(bytes[word], bytes[word + 1], 0x40 + 0x11 * member);
        std::ranges::copy(four_codes(nibbles, false, row), std::back_inserter(codes));
      }
      return scale_pairs(codes, scales_, row, segment, member);
    };
    return {[=](int segment) { return load_words(row.piece(segment * kSegmentColumns / 2), kSegmentColumns / 2); },
            pairs};
  }

  float whole_unit(Type /*type*/) const override { return kFourCodesUnit; }

  std::unique_ptr<Decoder> shuffled() const override;

  int exponent(Type half) const override { return e2m1_exponent(half); }
  Scaling scaling(const WeightRow& row, const U32& column) const override {
    return planar_scaling(scales_, row, column);
  }

 protected:
  model::ScalePlane scales_;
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
      scales[i] = ue8m0_pair(row.scales((2 * member + i) * kSegmentColumns));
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

std::unique_ptr<Decoder> Fp4Decoder::shuffled() const {
  return scales_.element == model::Element::UE8M0 ? std::make_unique<ShuffledFp4Decoder>(scales_) : nullptr;
}

}  // namespace

std::unique_ptr<Decoder> make_fp4(const model::WeightFormat& format) {
  return std::make_unique<Fp4Decoder>(*format.scales, format.scales->columns == kHalfColumns ? 1.4 : 0.9725,
                                      format.scales->columns == kHalfColumns ? 16 : 8);
}

}  // namespace ptxgen::emitters
