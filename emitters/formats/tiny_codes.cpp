// The GGUF formats with codes of two bits or less, and one d for a block.
//
//     q1_0    | d | 128 bits |                 d or -d
//     q2_0    | d | 64 pairs of bits |         d (code - 1)
//     tq1_0   | 256 ternary digits | d |       d (digit - 1)
#include "emitters/formats/byte_codes.hpp"
#include "emitters/formats/decoders.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;

constexpr int kSmallBlockBytes = 18;

/// A set bit becomes the code 16.
class BitDecoder final : public ByteCodeDecoder {
 public:
  BitDecoder() : ByteCodeDecoder({.scale_columns = kBlockColumns, .zero = 8}) {}

  Scaling scaling(const WeightRow& row, const U32& column) const override {
    return {.scale = load_half(row.codes + column / kBlockColumns * kSmallBlockBytes), .block_scale = 0.125F};
  }

 private:
  static constexpr int kBlockColumns = 128;

  U32 codes(const WeightRow& row, const U32& segment, int half, const Share& share) const override {
    return share.fifth_bits(row.codes + segment / 4 * kSmallBlockBytes + 2 + segment % 4 * 4)[half];
  }
};

class BitPairDecoder final : public ByteCodeDecoder {
 public:
  BitPairDecoder() : ByteCodeDecoder({.scale_columns = kBlockColumns, .zero = 1}) {}

  Scaling scaling(const WeightRow& row, const U32& column) const override {
    return {load_half(row.codes + column / kBlockColumns * kSmallBlockBytes)};
  }

 private:
  static constexpr int kBlockColumns = 64;

  U32 codes(const WeightRow& row, const U32& segment, int half, const Share& share) const override {
    const U32 all = share.load(row.codes + segment / 2 * kSmallBlockBytes + segment % 2 * 8 + (2 + 4 * half), 4);
    const U32 nibbles = share.gather([&](const U32& column) { return all >> 2 * column; }) & in_both_halves(0xF);
    return nibbles * 0x41 & in_all_bytes(3);
  }
};

/// A byte is a fraction in base 3. Fields of 32, 16 and 4 bytes hold five, five and four digits of each: first all the
/// highest, and so on.
class TernaryDecoder final : public ByteCodeDecoder {
 public:
  TernaryDecoder() : ByteCodeDecoder({.scale_columns = kBlockColumns, .zero = 1}) {}

  Scaling scaling(const WeightRow& row, const U32& column) const override {
    return {load_half(row.codes + column / kBlockColumns * kBlockBytes + kD)};
  }

 private:
  static constexpr int kBlockColumns = 256, kD = 52, kBlockBytes = 54;

  U32 codes(const WeightRow& row, const U32& segment, int half, const Share& share) const override {
    const U32 sixteenth = segment % 8 * 2 + half;
    const auto by_field = [&](const U32& first, const U32& second, const U32& third) {
      return U32{select(sixteenth < 10, first, select(sixteenth < 15, second, third))};
    };
    return share.gather([&](const U32& column) {
      const U32 offset = by_field(half * kHalfColumns + column, 32 + column, 48 + column % 4);
      const U32 digit = by_field(segment % 8, saturating_sub(sixteenth, 10), column / 4);
      const U32 power_of_three = permute_bytes(0x1B'09'03'01, 81, 0x5550 + digit);
      const U32 bytes = widen_bytes(share.load(row.codes + segment / 8 * kBlockBytes + offset, 2))[0];
      return permute_bytes((bytes * power_of_three & in_both_halves(0xFF)) * 3, 0, 0x4431);
    });
  }
};

}  // namespace

std::unique_ptr<Decoder> make_q1_0(const model::WeightFormat& /*format*/) { return std::make_unique<BitDecoder>(); }
std::unique_ptr<Decoder> make_q2_0(const model::WeightFormat& /*format*/) { return std::make_unique<BitPairDecoder>(); }
std::unique_ptr<Decoder> make_tq1_0(const model::WeightFormat& /*format*/) {
  return std::make_unique<TernaryDecoder>();
}

}  // namespace ptxgen::emitters
