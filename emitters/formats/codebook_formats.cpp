// Where the codebook formats have their fields. "High" bits extend an entry's number past its byte.
//
//     iq2_xxs   | d | for each segment: 4 entries, then a word of 4 x 7 signs and a scale |
//     iq2_xs    | d | 32 x (9 bits of entry, 7 signs) | 16 scales |
//     iq2_s     | d | 32 entries | 256 signs | 32 x 2 high bits | 16 scales |
//     iq3_xxs   | d | 64 entries | for each segment a word of 4 x 7 signs and a scale |
//     iq3_s     | d | 64 entries | 64 high bits | 256 signs | 8 scales |
//     iq1_s     | d | 32 entries | for each segment: 4 x 3 high bits, 3 of scale, a sign |
//     iq1_m     | 32 entries | 32 x (3 high bits, a sign) | 4 x (4 x 3 bits of scale, a nibble of d) |
#include "emitters/formats/codebook_decoder.hpp"
#include "emitters/formats/decoders.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;

/// The `count` bits from bit `first` on, as the high bits of an entry's number.
U32 above_byte(const U32& word, const U32& first, int count) { return (word << 8 >> first) & ((1 << count) - 1) << 8; }

/// The eighth sign makes their number even.
U32 seven_signs(const U32& bits) { return (bits & 0x7F) + count_ones(bits & 0x7F) * 0x80; }

U32 run_byte(const Quartet& at, int field) { return at.load(field + 4 * at.segment + at.run); }

// Shared memory is what these formats wait for, so two bytes that a lane needs come in one load.
U32 quartet_bytes(const Quartet& at) { return at.load(2 + 8 * at.segment + 2 * at.run, 2); }

/// An entry of iq2_s or iq3_s: one byte of `low`, under those of the run's two high bits that `shift` and `mask` pick.
U32 under_high_bits(const U32& low, const U32& byte, const Quartet& at, const U32& shift, int mask) {
  const U32 of_two_segments = at.load(66 + at.segment / 2 * 2, 2) >> 2 * at.run >> shift & mask * 0x0101;
  return permute_bytes(low, of_two_segments, 0x7740 + at.segment % 2 * 0x10 + byte);
}

U32 scale_of_half(const Quartet& at, int field) { return at.load(field + at.segment) >> 2 * at.run & 0xF; }

// clang-format off
constexpr CodebookFormat kIq2Xxs{kIq2XxsCodebook, kSegmentColumns, 0.125F,
  [](const Quartet& at) -> U32 { return at.load(2 + 8 * at.segment + at.run); },
  [](const Quartet& at) -> U32 { return at.load(9 + 8 * at.segment) >> 4; },
  [](const Quartet& at) -> U32 { return seven_signs(at.load(6 + 8 * at.segment, 4) >> 7 * at.run); }};

constexpr CodebookFormat kIq2Xs{kIq2XsCodebook, kHalfColumns, 0.125F,
  [](const Quartet& at) -> U32 { return at.load(2 + 8 * at.segment + 2 * at.run, 2) & 0x1FF; },
  [](const Quartet& at) -> U32 { return scale_of_half(at, 66); },
  [](const Quartet& at) -> U32 { return seven_signs(at.load(2 + 8 * at.segment + 2 * at.run, 2) >> 9); }};

constexpr CodebookFormat kIq2S{kIq2SCodebook, kHalfColumns, 0.125F,
  [](const Quartet& at) -> U32 { return under_high_bits(run_byte(at, 2), 0, at, 0, 3); },
  [](const Quartet& at) -> U32 { return scale_of_half(at, 74); },
  [](const Quartet& at) -> U32 { return run_byte(at, 34); }};

constexpr CodebookFormat kIq3Xxs{kIq3XxsCodebook, kSegmentColumns, 0.25F,
  [](const Quartet& at) -> U32 { return permute_bytes(quartet_bytes(at), 0, 0x4440 + at.upper); },
  [](const Quartet& at) -> U32 { return at.load(69 + 4 * at.segment) >> 4; },
  [](const Quartet& at) -> U32 { return seven_signs(at.load(66 + 4 * at.segment, 4) >> 7 * at.run); }};

constexpr CodebookFormat kIq3S{kIq3SCodebook, kSegmentColumns, 1,
  [](const Quartet& at) -> U32 { return under_high_bits(quartet_bytes(at), at.upper, at, at.upper, 1); },
  [](const Quartet& at) -> U32 { return at.load(106 + at.segment / 2) >> at.segment % 2 * 4 & 0xF; },
  [](const Quartet& at) -> U32 { return run_byte(at, 74); }};

constexpr CodebookFormat kIq1S{kIq1Codebook, kSegmentColumns, 0.125F,
  [](const Quartet& at) -> U32 { return run_byte(at, 2) | above_byte(at.load(34 + 2 * at.segment, 2), 3 * at.run, 3); },
  [](const Quartet& at) -> U32 { return at.load(34 + 2 * at.segment, 2) >> 12 & 7; },
  [](const Quartet& at) -> U32 { return at.load(34 + 2 * at.segment, 2) >> 15; }};

constexpr CodebookFormat kIq1M{kIq1Codebook, kHalfColumns, 0.125F,
  [](const Quartet& at) -> U32 { return run_byte(at, 0) | above_byte(at.load(32 + 2 * at.segment, 2), 4 * at.run, 3); },
  [](const Quartet& at) -> U32 {
    return at.load(48 + at.segment / 2 * 2, 2) >> (at.segment % 2 * 6 + at.run / 2 * 3) & 7; },
  [](const Quartet& at) -> U32 { return at.load(32 + 2 * at.segment, 2) >> (4 * at.run + 3); },
  [](const Quartet& at) -> U32 {
    const U32 tops = permute_bytes(at.load(48, 4), at.load(52, 4), 0x7531);
    return permute_bytes(select_bits(in_all_bytes(0x0F), tops >> 4, tops >> 8), 0, 0x4420); }};
// clang-format on

}  // namespace

std::unique_ptr<Decoder> make_iq2_xxs(const model::WeightFormat& format) {
  return make_codebook_decoder(kIq2Xxs, info(format.kind));
}
std::unique_ptr<Decoder> make_iq2_xs(const model::WeightFormat& format) {
  return make_codebook_decoder(kIq2Xs, info(format.kind));
}
std::unique_ptr<Decoder> make_iq2_s(const model::WeightFormat& format) {
  return make_codebook_decoder(kIq2S, info(format.kind));
}
std::unique_ptr<Decoder> make_iq3_xxs(const model::WeightFormat& format) {
  return make_codebook_decoder(kIq3Xxs, info(format.kind));
}
std::unique_ptr<Decoder> make_iq3_s(const model::WeightFormat& format) {
  return make_codebook_decoder(kIq3S, info(format.kind));
}
std::unique_ptr<Decoder> make_iq1_s(const model::WeightFormat& format) {
  return make_codebook_decoder(kIq1S, info(format.kind));
}
std::unique_ptr<Decoder> make_iq1_m(const model::WeightFormat& format) {
  return make_codebook_decoder(kIq1M, info(format.kind));
}

}  // namespace ptxgen::emitters
