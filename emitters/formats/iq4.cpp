// The GGUF formats whose nibbles choose among 16 uneven levels. A segment has 16 bytes, as in q4_0.
//
//     iq4_nl   | d | one segment |                                           d level
//     iq4_xs   | d | 8 high pairs of bits | 8 low nibbles | 8 segments |     d (scale - 32) level
#include "emitters/formats/byte_codes.hpp"
#include "emitters/formats/codebooks.hpp"
#include "emitters/formats/decoders.hpp"
#include "ptxgen/dsl/convert.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;

class LevelDecoder : public ByteCodeDecoder {
 public:
  explicit LevelDecoder(Scales scales)
      : ByteCodeDecoder({.order = {0, 4, 1, 5, 2, 6, 3, 7}, .scales = scales, .zero = 128, .effort = {1.6, 1.9, 6}}) {}

 private:
  virtual Ptr nibbles(const WeightRow& row, const U32& segment) const = 0;

  U32 codes(const WeightRow& row, const U32& segment, int half, const Share& share) const final {
    return look_up_nibbles(share.two_bytes(nibbles(row, segment), half), kIq4Levels, row);
  }
};

class Iq4NlDecoder final : public LevelDecoder {
 public:
  Iq4NlDecoder() : LevelDecoder(Scales::Any) {}

  Scaling scaling(const WeightRow& row, const U32& column) const override {
    return {load_half(row.codes + column / kSegmentColumns * kBlockBytes)};
  }

 private:
  static constexpr int kBlockBytes = 18;

  Ptr nibbles(const WeightRow& row, const U32& segment) const override { return row.codes + segment * kBlockBytes + 2; }
};

class Iq4XsDecoder final : public LevelDecoder {
 public:
  Iq4XsDecoder() : LevelDecoder(Scales::ShortInBlock) {}

  Scaling scaling(const WeightRow& row, const U32& column) const override {
    const U32 segment = column / kSegmentColumns, index = segment % kBlockSegments;
    const Words header = load_words(row.codes + segment / kBlockSegments * kBlockBytes, kHeaderBytes);
    const U32 scale = select_bits(0xF, header[1] >> 4 * index, header[0] >> (12 + 2 * index)) & 0x3F;
    const F32 d = half_to_float(header[0], 0, Type::F16);
    return {.scale = small_integer(scale, 32), .block_scale = d, .multiple = {{scale - 32, d}}};
  }

 private:
  static constexpr int kHeaderBytes = 8, kBlockBytes = 136;

  Ptr nibbles(const WeightRow& row, const U32& segment) const override {
    return row.codes + segment / kBlockSegments * kBlockBytes + segment % kBlockSegments * kHalfColumns + kHeaderBytes;
  }
};

}  // namespace

std::unique_ptr<Decoder> make_iq4_nl(const model::WeightFormat& /*format*/) { return std::make_unique<Iq4NlDecoder>(); }
std::unique_ptr<Decoder> make_iq4_xs(const model::WeightFormat& /*format*/) { return std::make_unique<Iq4XsDecoder>(); }

}  // namespace ptxgen::emitters
