// The GGUF formats whose blocks of 256 weights have 64 bytes of two-bit codes: two fields with a byte for each column
// of a segment, whose lowest bits are those of the field's first segment.
//
//     q2_k    | 16 bytes: a scale and a minimum | codes | d | dmin |         d scale code - dmin minimum
//     q3_k    | 32 bytes of third bits | codes | 12 of scales | d |          d (scale - 32) (code - 4)
//     tq2_0   | codes | d |                                                  d (code - 1)
//
// In q2_k and q3_k, each half of a segment has its own scale.
#include "emitters/formats/byte_codes.hpp"
#include "emitters/formats/decoders.hpp"
#include "ptxgen/dsl/convert.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;

U32 two_bit_codes(const Ptr& fields, const U32& segment, int half, const Share& share) {
  const Ptr field = fields + segment % kBlockSegments / 4 * kSegmentColumns + half * kHalfColumns;
  return share.bytes(field) >> segment % 4 * 2;
}

class Q2KDecoder final : public ByteCodeDecoder {
 public:
  Q2KDecoder()
      : ByteCodeDecoder({.scale_columns = kHalfColumns, .scales = Scales::ShortInBlock, .offsets_vary = true}) {}

  int registers(const CodeUse& use) const override { return ByteCodeDecoder::registers(use) + 8 * use.column_tiles; }

  Scaling scaling(const WeightRow& row, const U32& column) const override {
    const U32 segment = column / kSegmentColumns;
    const Ptr block = block_of(row, segment);
    const U32 four = load(block + segment % kBlockSegments / 2 * 4, 4), byte = column / kHalfColumns % 4;
    const U32 factors = load(block + kFactors, 4);
    return {.scale = byte_as_float(four & in_all_bytes(0x0F), byte),
            .block_scale = half_to_float(factors, 0, Type::F16),
            .minimum = byte_as_float(four >> 4 & in_all_bytes(0x0F), byte),
            .block_minimum = half_to_float(factors, 1, Type::F16),
            .multiple = {{four >> 8 * byte & 0xF, half_to_float(factors, 0, Type::F16)}}};
  }

 private:
  static constexpr int kCodes = 16, kFactors = 80, kBlockBytes = 84;

  static Ptr block_of(const WeightRow& row, const U32& segment) {
    return row.codes + segment / kBlockSegments * kBlockBytes;
  }

  U32 codes(const WeightRow& row, const U32& segment, int half, const Share& share) const override {
    return two_bit_codes(block_of(row, segment) + kCodes, segment, half, share) & in_all_bytes(3);
  }
};

class Q3KDecoder final : public ByteCodeDecoder {
 public:
  Q3KDecoder()
      : ByteCodeDecoder(
            {.scale_columns = kHalfColumns, .scales = Scales::ShortInBlock, .zero = 4, .effort = {.pairs = 8}}) {}

  // Scales are put together four at a time, from eight bytes of nibbles and four of high pairs of bits.
  Scaling scaling(const WeightRow& row, const U32& column) const override {
    const U32 segment = column / kSegmentColumns, four = segment % kBlockSegments / 2;
    const Ptr block = block_of(row, segment);
    const U32 low = load(block + kScales + four % 2 * 4, 4) >> four / 2 * 4;
    const U32 high = move_bits(load(block + kScales + 8, 4), 2 * four, 4);
    const U32 scales = (low & in_all_bytes(0x0F)) | (high & in_all_bytes(0x30));
    const U32 byte = column / kHalfColumns % 4;
    const F32 d = load_half(block + kD);
    return {.scale = byte_as_float(scales, byte, 32),
            .block_scale = d,
            .multiple = {{permute_bytes(scales, 0, 0x4440 + byte) - 32, d}}};
  }

 private:
  static constexpr int kCodes = 32, kScales = 96, kD = 108, kBlockBytes = 110;

  static Ptr block_of(const WeightRow& row, const U32& segment) {
    return row.codes + segment / kBlockSegments * kBlockBytes;
  }

  U32 codes(const WeightRow& row, const U32& segment, int half, const Share& share) const override {
    const Ptr block = block_of(row, segment);
    const U32 third = move_bits(share.bytes(block + half * kHalfColumns), segment % kBlockSegments, 2);
    return (two_bit_codes(block + kCodes, segment, half, share) & in_all_bytes(3)) | (third & in_all_bytes(4));
  }
};

class Tq2Decoder final : public ByteCodeDecoder {
 public:
  Tq2Decoder() : ByteCodeDecoder({.scale_columns = kBlockSegments * kSegmentColumns, .zero = 1}) {}

  Scaling scaling(const WeightRow& row, const U32& column) const override {
    return {load_half(row.codes + column / kSegmentColumns / kBlockSegments * kBlockBytes + kD)};
  }

 private:
  static constexpr int kD = 64, kBlockBytes = 66;

  U32 codes(const WeightRow& row, const U32& segment, int half, const Share& share) const override {
    return two_bit_codes(row.codes + segment / kBlockSegments * kBlockBytes, segment, half, share) & in_all_bytes(3);
  }
};

}  // namespace

std::unique_ptr<Decoder> make_q2_k(const model::WeightFormat& /*format*/) { return std::make_unique<Q2KDecoder>(); }
std::unique_ptr<Decoder> make_q3_k(const model::WeightFormat& /*format*/) { return std::make_unique<Q3KDecoder>(); }
std::unique_ptr<Decoder> make_tq2_0(const model::WeightFormat& /*format*/) { return std::make_unique<Tq2Decoder>(); }

}  // namespace ptxgen::emitters
