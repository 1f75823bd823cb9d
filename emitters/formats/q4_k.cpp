// q4_k: blocks of 256 weights in 144 bytes.
//
//     0      2      4                         16             48             80             112
//     | d    | dmin | 8 scales and 8 minima   | segments 0, 1  | segments 2, 3  | segments 4, 5  | segments 6, 7  |
//
// An even segment has the low nibbles of its 32 bytes, and an odd segment the high ones.
#include "emitters/formats/decoders.hpp"
#include "emitters/formats/k_header.hpp"
#include "ptxgen/dsl/convert.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;

constexpr int kQ4KBytes = 144;

Ptr block_of(const WeightRow& row, const U32& segment) { return row.codes + segment / KHeader::kSegments * kQ4KBytes; }

U32 run_offset(const U32& segment, const U32& run) {
  return segment / KHeader::kSegments * kQ4KBytes + KHeader::kBytes +
         segment % KHeader::kSegments / 2 * kSegmentColumns + run * kRunColumns;
}

// A float's lowest 256 codes are evenly spaced, so a high nibble may stay where it is, 16 times too large.
U32 mask(const U32& segment, Type type) {
  const std::uint32_t low_nibbles = type == Type::U8 ? in_all_bytes(0x0F) : in_both_halves(0x0F);
  return select(segment % 2 == 0, low_nibbles, low_nibbles << 4);
}

/// The codes of a run.
Words nibbles(const Words& bytes, const U32& segment, Type type) {
  const U32 own = mask(segment, type);
  if (type == Type::U8) return {bytes[0] & own, bytes[1] & own};
  return {bytes[0] & own, bytes[0] >> 8 & own, bytes[1] & own, bytes[1] >> 8 & own};
}

class Q4KDecoder final : public Decoder {
 public:
  Q4KDecoder()
      : Decoder({.order = {0, 2, 1, 3, 4, 6, 5, 7},
                 .scales = Scales::ShortInBlock,
                 .offsets_vary = true,
                 .effort = {1, 1, 3.3, 2.6},
                 .interleaves = true}) {}

  int registers(const CodeUse& use) const override {
    return 8 * use.column_tiles + (use.type == Type::F16 && use.column_tiles > 1 ? 4 : 0);
  }

  Words decode(const WeightRow& row, const Run& run, Type type) const override {
    if (run.split) return nibbles(load_split_codes(row, run, run_offset(run.segment, 0), 8), run.segment, type);
    return nibbles(load_codes(row, run, run_offset(run.segment, run.index), kRunColumns), run.segment, type);
  }

  int exponent(Type type) const override { return integer_exponent(type); }

  Scaling scaling(const WeightRow& row, const U32& column) const override {
    const U32 segment = column / kSegmentColumns;
    return KHeader{block_of(row, segment)}.scaling(segment % KHeader::kSegments, true);
  }

  // Two segments share their bytes. With x as it is stored, a quad loads them all, and each lane picks its own.
  CodePairs pairs(const WeightRow& row, const U32& member, const PairUse& use) const override {
    if (use.shuffled) {
      const Words bytes = load_words(row.codes + run_offset(2 * member, 0), kSegmentColumns);
      return {[=](int segment) { return Words{bytes[segment % 4 * 2], bytes[segment % 4 * 2 + 1]}; },
              [=](int segment, const Words& run) { return nibbles(run, segment / 4, use.type); }};
    }
    const auto pick = [=](int segment, const Words& bytes) {
      Words all;
      for (std::size_t i = 0; i < bytes.size(); i += 2)
        all.emplace_back(permute_bytes(bytes[i], bytes[i + 1], 0x0100 + 0x0202 * member) & mask(segment, use.type));
      return all;
    };
    return {[=](int segment) { return load_words(row.codes + run_offset(segment, 0), kSegmentColumns); }, pick};
  }
};

}  // namespace

std::unique_ptr<Decoder> make_q4_k(const model::WeightFormat& /*format*/) { return std::make_unique<Q4KDecoder>(); }

}  // namespace ptxgen::emitters
