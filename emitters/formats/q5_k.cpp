// q5_k: blocks of 256 weights in 176 bytes.
//
//     0        16           48             80             112            144
//     | header | fifth bits | segments 0, 1  | segments 2, 3  | segments 4, 5  | segments 6, 7  |
//
// The nibbles are as in q4_k. Each column of a segment has a byte of fifth bits, in which bit j is that of segment j.
#include "emitters/formats/byte_codes.hpp"
#include "emitters/formats/decoders.hpp"
#include "emitters/formats/k_header.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;

constexpr int kQ5KBytes = 176;
constexpr int kNibbles = KHeader::kBytes + kSegmentColumns;

class Q5KDecoder final : public ByteCodeDecoder {
 public:
  Q5KDecoder() : ByteCodeDecoder({.scales = Scales::ShortInBlock, .offsets_vary = true, .effort = {.pairs = 6}}) {}

  int registers(const CodeUse& use) const override {
    return ByteCodeDecoder::registers(use) + (use.column_tiles > 1 && use.input != model::Element::F32 ? 8 : 0);
  }

  Scaling scaling(const WeightRow& row, const U32& column) const override {
    const U32 segment = column / kSegmentColumns;
    return KHeader{row.codes + segment / KHeader::kSegments * kQ5KBytes}.scaling(segment % KHeader::kSegments, false);
  }

 private:
  U32 codes(const WeightRow& row, const U32& segment, int half, const Share& share) const override {
    const Ptr block = row.codes + segment / KHeader::kSegments * kQ5KBytes + half * kHalfColumns;
    const U32 index = segment % KHeader::kSegments;
    const U32 low = share.bytes(block + kNibbles + index / 2 * kSegmentColumns) >> index % 2 * 4;
    const U32 high = move_bits(share.bytes(block + KHeader::kBytes), index, 4);
    return (low & in_all_bytes(0x0F)) | (high & in_all_bytes(0x10));
  }
};

}  // namespace

std::unique_ptr<Decoder> make_q5_k(const model::WeightFormat& /*format*/) { return std::make_unique<Q5KDecoder>(); }

}  // namespace ptxgen::emitters
