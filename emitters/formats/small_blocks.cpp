// The GGUF formats whose block is one segment.
//
//     q4_0   | d | 16 bytes of nibbles |                     d (code - 8)
//     q4_1   | d | m | nibbles |                             d code + m
//     q5_0   | d | 32 fifth bits | nibbles |                 d (code - 16)
//     q5_1   | d | m | 32 fifth bits | nibbles |             d code + m
//     q8_0   | d | 32 signed bytes |                         d code
//
// The first half of the segment has the low nibbles, and the second the high ones.
#include "emitters/formats/byte_codes.hpp"
#include "emitters/formats/decoders.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;

int zero_code(const NibbleFields& fields) {
  if (fields.minimum) return 0;
  return fields.fifth_bits ? 16 : 8;
}

class NibbleBlockDecoder final : public ByteCodeDecoder {
 public:
  NibbleBlockDecoder(int block_bytes, const NibbleFields& fields)
      : ByteCodeDecoder({.offsets_vary = fields.minimum, .zero = zero_code(fields)}),
        block_bytes_(block_bytes),
        fields_(fields) {}

  Scaling scaling(const WeightRow& row, const U32& column) const override {
    const Ptr block = row.codes + column / kSegmentColumns * block_bytes_;
    if (!fields_.minimum) return {load_half(block)};
    return {.scale = load_half(block), .minimum = load_half(block + 2), .block_minimum = -1.0F, .minimum_parts = 2};
  }

 private:
  U32 codes(const WeightRow& row, const U32& segment, int half, const Share& share) const override {
    const int nibbles = block_bytes_ - kHalfColumns;
    const Ptr block = row.codes + segment * block_bytes_;
    const U32 low = share.bytes(block + nibbles) >> 4 * half & in_all_bytes(0x0F);
    return fields_.fifth_bits ? U32{low | share.fifth_bits(block + (nibbles - 4))[half]} : low;
  }

  int block_bytes_;
  NibbleFields fields_;
};

class SignedByteDecoder final : public ByteCodeDecoder {
 public:
  SignedByteDecoder() : ByteCodeDecoder({.zero = 128}) {}

  Scaling scaling(const WeightRow& row, const U32& column) const override {
    return {load_half(row.codes + column / kSegmentColumns * kBlockBytes)};
  }

 private:
  static constexpr int kBlockBytes = 34;

  U32 codes(const WeightRow& row, const U32& segment, int half, const Share& share) const override {
    return share.bytes(row.codes + segment * kBlockBytes + (2 + half * kHalfColumns)) ^ in_all_bytes(0x80);
  }
};

}  // namespace

std::unique_ptr<Decoder> make_nibble_blocks(const model::WeightFormat& format, const NibbleFields& fields) {
  return std::make_unique<NibbleBlockDecoder>(info(format.kind).block.block_bytes, fields);
}

std::unique_ptr<Decoder> make_q8_0(const model::WeightFormat& /*format*/) {
  return std::make_unique<SignedByteDecoder>();
}

}  // namespace ptxgen::emitters
