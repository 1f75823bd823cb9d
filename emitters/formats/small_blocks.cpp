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

/// What a block has besides d and its nibbles.
struct NibbleBlock {
  NibbleBlock(const model::WeightInfo& format, const NibbleFields& fields)
      : bytes(format.block.block_bytes), has_minimum(fields.minimum), has_fifth_bits(fields.fifth_bits) {}

  int zero_code() const {
    if (has_minimum) return 0;
    return has_fifth_bits ? 16 : 8;
  }

  int bytes;
  bool has_minimum, has_fifth_bits;
};

class NibbleBlockDecoder final : public ByteCodeDecoder {
 public:
  explicit NibbleBlockDecoder(const NibbleBlock& block)
      : ByteCodeDecoder({.offsets_vary = block.has_minimum, .zero = block.zero_code()}), block_(block) {}

  Scaling scaling(const WeightRow& row, const U32& column) const override {
    const Ptr block = row.codes + column / kSegmentColumns * block_.bytes;
    if (!block_.has_minimum) return {load_half(block)};
    return {.scale = load_half(block), .minimum = load_half(block + 2), .block_minimum = -1.0F, .minimum_parts = 2};
  }

 private:
  U32 codes(const WeightRow& row, const U32& segment, int half, const Share& share) const override {
    const int nibbles = block_.bytes - kHalfColumns;
    const Ptr block = row.codes + segment * block_.bytes;
    const U32 low = share.bytes(block + nibbles) >> 4 * half & in_all_bytes(0x0F);
    return block_.has_fifth_bits ? U32{low | share.fifth_bits(block + (nibbles - 4))[half]} : low;
  }

  NibbleBlock block_;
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
  return std::make_unique<NibbleBlockDecoder>(NibbleBlock{info(format.kind), fields});
}

std::unique_ptr<Decoder> make_q8_0(const model::WeightFormat& /*format*/) {
  return std::make_unique<SignedByteDecoder>();
}

}  // namespace ptxgen::emitters
