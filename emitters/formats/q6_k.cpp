// q6_k: blocks of 256 weights in 210 bytes.
//
//     0        32       64       96       128        160        192         208
//     | 0, 2   | 1, 3   | 4, 6   | 5, 7   | 0 to 3   | 4 to 7   | 16 scales | d |
//       low four bits of these segments       high two bits
//
// Each field of 32 bytes has one for every column, whose lowest bits are those of its first segment. The scales are
// signed bytes, one for each half of a segment.
#include "emitters/formats/byte_codes.hpp"
#include "emitters/formats/decoders.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;

constexpr int kQ6KBytes = 210;
constexpr int kHighBits = 128;
constexpr int kScales = 192;
constexpr int kD = 208;

class Q6KDecoder final : public ByteCodeDecoder {
 public:
  Q6KDecoder()
      : ByteCodeDecoder(
            {.scale_columns = kHalfColumns, .scales = Scales::ShortInBlock, .zero = 32, .effort = {.pairs = 6}}) {}

  Scaling scaling(const WeightRow& row, const U32& column) const override {
    const U32 segment = column / kSegmentColumns;
    const Ptr block = row.codes + segment / kBlockSegments * kQ6KBytes;
    const U32 both = load(block + kScales + segment % kBlockSegments * 2, 2), half = column / kHalfColumns % 2;
    const F32 d = load_half(block + kD);
    return {.scale = byte_as_float(both ^ 0x8080, half, 128),
            .block_scale = d,
            .multiple = {{permute_bytes(both, 0, 0x8880 + 0x1111 * half), d}}};
  }

 private:
  U32 codes(const WeightRow& row, const U32& segment, int half, const Share& share) const override {
    const Ptr block = row.codes + segment / kBlockSegments * kQ6KBytes + half * kHalfColumns;
    const U32 side = segment % kBlockSegments / 4, index = segment % 4;
    const U32 low = share.bytes(block + (2 * side + index % 2) * kSegmentColumns) >> index / 2 * 4;
    const U32 high = move_bits(share.bytes(block + kHighBits + side * kSegmentColumns), 2 * index, 4);
    return (low & in_all_bytes(0x0F)) | (high & in_all_bytes(0x30));
  }
};

}  // namespace

std::unique_ptr<Decoder> make_q6_k(const model::WeightFormat& /*format*/) { return std::make_unique<Q6KDecoder>(); }

}  // namespace ptxgen::emitters
