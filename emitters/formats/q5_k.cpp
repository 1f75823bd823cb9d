// q5_k: blocks of 256 weights in 176 bytes.
//
//     0        16           48             80             112            144
//     | header | fifth bits | groups 0, 1  | groups 2, 3  | groups 4, 5  | groups 6, 7  |
//
// The nibbles are as in q4_k. Each column of a group has a byte of fifth bits, in which bit j is that of group j.
#include "emitters/formats/byte_codes.hpp"
#include "emitters/formats/k_header.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;

constexpr int kBlockBytes = 176;
constexpr int kNibbles = KHeader::kBytes + kGroupColumns;

class Q5KDecoder final : public ByteCodeDecoder {
 public:
  Q5KDecoder() : ByteCodeDecoder(0) {}

  Scaling scaling(const WeightRow& row, const U32& column) const override {
    const U32 group = column / kGroupColumns;
    return KHeader{row.codes + group / KHeader::kGroups * kBlockBytes}.scaling(group % KHeader::kGroups, false);
  }

 private:
  U32 codes(const Ptr& row, const U32& group, int half, const Share& share) const override {
    const Ptr block = row + group / KHeader::kGroups * kBlockBytes + half * kHalfColumns;
    const U32 index = group % KHeader::kGroups;
    const U32 low = share.bytes(block + kNibbles + index / 2 * kGroupColumns) >> index % 2 * 4;
    const U32 high = move_bits(share.bytes(block + KHeader::kBytes), index, 4);
    return (low & in_all_bytes(0x0F)) | (high & in_all_bytes(0x10));
  }
};

}  // namespace

std::unique_ptr<Decoder> make_q5_k_decoder() { return std::make_unique<Q5KDecoder>(); }

}  // namespace ptxgen::emitters
