// The GGUF formats whose block is one group.
//
//     q4_0   | d | 16 bytes of nibbles |                     d (code - 8)
//     q5_0   | d | 32 fifth bits | nibbles |                 d (code - 16)
//     q5_1   | d | m | 32 fifth bits | nibbles |             d code + m
//     q8_0   | d | 32 signed bytes |                         d code
//
// The first half of the group has the low nibbles, and the second the high ones.
#include "emitters/formats/byte_codes.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;
using model::WeightKind;

int zero_code(WeightKind kind) {
  if (kind == WeightKind::Q5_1) return 0;
  return kind == WeightKind::Q5_0 ? 16 : 8;
}

class NibbleBlockDecoder final : public ByteCodeDecoder {
 public:
  explicit NibbleBlockDecoder(WeightKind kind)
      : ByteCodeDecoder(zero_code(kind)), kind_(kind), block_bytes_(info(info(kind).codes).block_bytes) {}

  Scaling scaling(const WeightRow& row, const U32& column) const override {
    const Ptr block = row.codes + column / kGroupColumns * block_bytes_;
    if (kind_ != WeightKind::Q5_1) return {load_half(block)};
    return {.scale = load_half(block), .minimum = load_half(block + 2), .block_minimum = -1.0F, .minimum_parts = 2};
  }

 private:
  U32 codes(const Ptr& row, const U32& group, int half, const Share& share) const override {
    const int nibbles = block_bytes_ - kHalfColumns;
    const Ptr block = row + group * block_bytes_;
    const U32 low = share.bytes(block + nibbles) >> 4 * half & in_all_bytes(0x0F);
    return kind_ == WeightKind::Q4_0 ? low : U32{low | share.fifth_bits(block + (nibbles - 4))[half]};
  }

  WeightKind kind_;
  int block_bytes_;
};

class SignedByteDecoder final : public ByteCodeDecoder {
 public:
  SignedByteDecoder() : ByteCodeDecoder(128) {}

  Scaling scaling(const WeightRow& row, const U32& column) const override {
    return {load_half(row.codes + column / kGroupColumns * kBlockBytes)};
  }

 private:
  static constexpr int kBlockBytes = 34;

  U32 codes(const Ptr& row, const U32& group, int half, const Share& share) const override {
    return share.bytes(row + group * kBlockBytes + (2 + half * kHalfColumns)) ^ in_all_bytes(0x80);
  }
};

}  // namespace

std::unique_ptr<Decoder> make_nibble_block_decoder(WeightKind kind) {
  return std::make_unique<NibbleBlockDecoder>(kind);
}

std::unique_ptr<Decoder> make_q8_0_decoder() { return std::make_unique<SignedByteDecoder>(); }

}  // namespace ptxgen::emitters
