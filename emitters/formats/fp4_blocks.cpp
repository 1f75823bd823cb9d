// The GGUF formats with E2M1 codes.
//
//     mxfp4   | UE8M0 scale | 16 bytes: a segment, whose first half has the low nibbles |
//     nvfp4   | 4 E4M3 scales | 4 x 8 bytes: half a segment, whose first 8 columns have the low nibbles |
#include "emitters/formats/byte_codes.hpp"
#include "emitters/formats/decoders.hpp"
#include "emitters/formats/e2m1.hpp"
#include "emitters/formats/planar_scales.hpp"
#include "ptxgen/dsl/convert.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;

/// Doubled, to make them whole numbers.
constexpr std::array kLevels{0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

class Fp4BlockDecoder : public Decoder {
 public:
  explicit Fp4BlockDecoder(int scale_columns)
      : Decoder({.order = {0, 2, 1, 3, 4, 6, 5, 7},
                 .load_bytes = 4,
                 .split_runs = true,
                 .scale_columns = scale_columns,
                 .scales = Scales::Short,
                 .byte_zero = 128}) {}

  int exponent(Type type) const final { return type == Type::U8 ? -1 : e2m1_exponent(type); }
  int registers(const CodeUse& use) const final { return (traits().scale_per_half() ? 24 : 12) * use.column_tiles; }
  double pair_unit(const PairUse& /*use*/) const final { return kFourCodesUnit; }

  Words decode(const WeightRow& row, const Run& run, Type type) const final {
    const U32 word = nibbles(row, run.segment, Share::of_run(run));
    if (type == Type::U8)
      return in_run_order(look_up_nibbles(word, kLevels, row), look_up_nibbles(word >> 16, kLevels, row),
                          {0, 4, 1, 5, 2, 6, 3, 7});
    const Words pairs = eight_codes(word, type);
    return {pairs[0], pairs[2], pairs[1], pairs[3]};
  }

  CodePairs pairs(const WeightRow& row, const U32& member, const PairUse& use) const final {
    const auto look_up = [=](int /*segment*/, const Words& fetched) {
      const Words near = four_codes(fetched[0], true, use.type, row),
                  far = four_codes(fetched[0] >> 16, true, use.type, row);
      return Words{near[0], far[0], near[1], far[1]};
    };
    return {[=, this](int segment) { return Words{nibbles(row, segment, Share::of_pairs(member))}; }, look_up};
  }

 private:
  /// The lane's codes of a segment: those of its first half are the low nibbles.
  virtual U32 nibbles(const WeightRow& row, const U32& segment, const Share& share) const = 0;
};

class Mxfp4Decoder final : public Fp4BlockDecoder {
 public:
  Mxfp4Decoder() : Fp4BlockDecoder(kSegmentColumns) {}

  Scaling scaling(const WeightRow& row, const U32& column) const override {
    return {load_scale(model::Element::UE8M0, row.codes + column / kSegmentColumns * kBlockBytes)};
  }

 private:
  static constexpr int kBlockBytes = 17;

  U32 nibbles(const WeightRow& row, const U32& segment, const Share& share) const override {
    return share.bytes(row.codes + segment * kBlockBytes + 1);
  }
};

class Nvfp4Decoder final : public Fp4BlockDecoder {
 public:
  Nvfp4Decoder() : Fp4BlockDecoder(kHalfColumns) {}

  Scaling scaling(const WeightRow& row, const U32& column) const override {
    const U32 half = column / kHalfColumns;
    return {load_scale(model::Element::E4M3, row.codes + half / kScales * kBlockBytes + half % kScales)};
  }

 private:
  static constexpr int kScales = 4, kBlockBytes = 36;

  U32 nibbles(const WeightRow& row, const U32& segment, const Share& share) const override {
    const Ptr field = row.codes + segment / 2 * kBlockBytes + segment % 2 * kHalfColumns + kScales;
    const auto half = [&](int offset) {
      return share.gather(
          [&](const U32& column) { return share.load(field + offset + column % 8, 2) >> column / 8 * 4; });
    };
    return select_bits(in_all_bytes(0x0F), half(0), half(8) << 4);
  }
};

}  // namespace

std::unique_ptr<Decoder> make_mxfp4(const model::WeightFormat& /*format*/) { return std::make_unique<Mxfp4Decoder>(); }
std::unique_ptr<Decoder> make_nvfp4(const model::WeightFormat& /*format*/) { return std::make_unique<Nvfp4Decoder>(); }

}  // namespace ptxgen::emitters
