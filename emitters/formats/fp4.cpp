// fp4_planar and nvfp4_planar: two E2M1 codes to a byte, and a plane of scales.
#include <algorithm>
#include <stdexcept>

#include "emitters/formats/decoders.hpp"
#include "emitters/formats/e2m1.hpp"
#include "emitters/formats/planar_scales.hpp"
#include "ptxgen/dsl/convert.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;

class Fp4Decoder final : public Decoder {
 public:
  explicit Fp4Decoder(const model::ScalePlane& scales)
      : Decoder({.order = scales.columns == kHalfColumns ? RunOrder{0, 2, 1, 3, 4, 6, 5, 7}
                                                         : RunOrder{0, 4, 1, 5, 2, 6, 3, 7},
                 .load_bytes = 4,
                 .split_runs = scales.columns == kHalfColumns,
                 .scale_columns = scales.columns,
                 .scales = scales_of(scales),
                 .effort = scales.columns == kHalfColumns ? Effort{.pairs = 5.8}
                                                          : Effort{.codes = 1.125, .pairs = 5, .shuffled = 3.2},
                 .whole_registers = scales.columns == kHalfColumns ? 16 : 12}),
        scales_(scales) {}

  // With a scale for each half, the bytes are dealt so that no pair has a code of both halves.
  Words decode(const WeightRow& row, const Run& run, Type half) const override {
    const U32 first = run.segment * (kSegmentColumns / 2);
    if (half == Type::E2M1) {
      const Words nibbles = load_split_codes(row, run, first, 4);
      return {widen_nibbles(nibbles[0]) << 2, widen_nibbles(nibbles[1]) << 2};
    }
    if (!run.split) {
      const U32 word = load_codes(row, run, first + run.index * 4, 4)[0];
      return eight_codes(traits().scale_per_half() ? permute_bytes(word, 0, 0x3120) : word, half);
    }
    const auto two_bytes = [&](int offset) {
      return load(row.piece(first + run.index * 2 + offset), 2, run.valid_columns != 0);
    };
    return eight_codes(permute_bytes(two_bytes(0), two_bytes(kHalfColumns / 2), 0x5140), half);
  }

  int registers(const CodeUse& use) const override { return traits().scale_per_half() ? 16 * use.column_tiles : 0; }

  CodePairs pairs(const WeightRow& row, const U32& member, const PairUse& use) const override {
    const auto load_segment = [=](const U32& segment) {
      return load_words(row.piece(segment * kHalfColumns), kHalfColumns);
    };
    if (use.shuffled) {
      const std::array words{load_segment(2 * member), load_segment(2 * member + 1)};
      return {[=](int segment) { return Words{words[segment / 4][segment % 4]}; },
              [=](int /*segment*/, const Words& run) { return eight_codes(run[0], use.type); }};
    }
    // A byte is a pair, and a lane has one in each word.
    const auto pick = [=](int /*segment*/, const Words& bytes) {
      Words codes;
      for (const int word : {0, 2}) {
        const U32 nibbles = permute_bytes(bytes[word], bytes[word + 1], 0x40 + 0x11 * member);
        std::ranges::copy(converts(use) ? Words{e2m1_to_f16_pair(nibbles, 0), e2m1_to_f16_pair(nibbles, 1)}
                                        : four_codes(nibbles, false, use.type, row),
                          std::back_inserter(codes));
      }
      return codes;
    };
    return {load_segment, pick};
  }
  double pair_unit(const PairUse& use) const override {
    if (use.shuffled) return Decoder::pair_unit(use);
    return converts(use) ? 1 : kFourCodesUnit;
  }

  int exponent(Type half) const override { return e2m1_exponent(half); }
  Scaling scaling(const WeightRow& row, const U32& column) const override {
    return planar_scaling(scales_, row, column);
  }

 private:
  static bool converts(const PairUse& use) { return use.converts_fp4 && use.type == Type::F16; }

  model::ScalePlane scales_;
};

}  // namespace

std::unique_ptr<Decoder> make_fp4(const model::WeightFormat& format) {
  return std::make_unique<Fp4Decoder>(*format.scales);
}

}  // namespace ptxgen::emitters
