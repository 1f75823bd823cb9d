// Integers in groups: (code - zero) times a scale. The zero comes off the 16-bit codes, which is exact.
//
//     int8_planar   signed bytes
//     int4_planar   words of eight columns, which lie along a row
//     gptq          the same words, but those of neighbouring rows lie side by side
//     awq           words of eight rows, the even ones first, and those of a column lie side by side
//
// A word of zeros is for eight rows.
#include <algorithm>
#include <cmath>

#include "emitters/formats/decoders.hpp"
#include "emitters/formats/planar_scales.hpp"
#include "ptxgen/dsl/convert.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;

/// A 16-bit float's lowest 256 codes are evenly spaced, so a byte's high nibble may stay where it is.
U32 nibbles_at(const U32& raised) { return in_both_halves(0xF) + raised / 4 * (0xF0 - 0xF); }

class IntegerDecoder : public Decoder {
 public:
  IntegerDecoder(const model::WeightFormat& format, DecoderTraits traits)
      : Decoder([&] {
          traits.scale_columns = format.scales->columns;
          traits.scales = scales_of(*format.scales);
          traits.offsets_vary = true;
          return traits;
        }()),
        scales_(*format.scales) {}

  int exponent(Type type) const final { return integer_exponent(type); }
  int registers(const CodeUse& use) const override { return 8 * use.column_tiles; }
  Scaling scaling(const WeightRow& row, const U32& column) const final { return planar_scaling(scales_, row, column); }

 protected:
  /// For `decode`, from unsigned codes that lie `raised` as in `CodePairs`.
  U32 less_zero(const U32& pair, const U32& raised, const WeightRow& row, const Run& run, Type type) const {
    const U32 minus_zero = zero(row, run.segment * kSegmentColumns) * in_both_halves(1) + in_both_halves(0x8000);
    return fma_pairs(pair, power_pair(0, type, raised), minus_zero, type);
  }

 private:
  model::ScalePlane scales_;
};

class Int8Decoder final : public IntegerDecoder {
 public:
  explicit Int8Decoder(const model::WeightFormat& format)
      : IntegerDecoder(format, {.effort = {.codes = 1.3, .pairs = 3.5}}) {}

  U32 zero(const WeightRow& /*row*/, const U32& /*column*/) const override { return 128; }

  Words decode(const WeightRow& row, const Run& run, Type type) const override {
    if (type == Type::U8) {
      const Words bytes = load_split_codes(row, run, run.segment * kSegmentColumns, 8);
      return {bytes[0] ^ in_all_bytes(0x80), bytes[1] ^ in_all_bytes(0x80)};
    }
    Words all;
    for (const U32& word : load_codes(row, run, run.column(0), kRunColumns)) {
      for (const U32& pair : widen_bytes(word ^ in_all_bytes(0x80))) all.push_back(less_zero(pair, 0, row, run, type));
    }
    return all;
  }

  CodePairs pairs(const WeightRow& row, const U32& member, const PairUse& /*use*/) const override {
    const auto fetch = [=](int segment) {
      Words all;
      for (int column = 0; column < kSegmentColumns; column += kRunColumns)
        all.push_back(load(row.piece(segment * kSegmentColumns + column / 16 * 16) + column % 16 + 2 * member, 2));
      return all;
    };
    const auto widen = [](int /*segment*/, Words codes) {
      for (U32& two : codes) two = widen_bytes(two ^ 0x8080)[0];
      return codes;
    };
    return {fetch, widen};
  }
};

/// int4_planar and gptq.
class ColumnWordDecoder final : public IntegerDecoder {
 public:
  explicit ColumnWordDecoder(const model::WeightFormat& format)
      : IntegerDecoder(format,
                       {.order = {0, 4, 1, 5, 2, 6, 3, 7}, .load_bytes = 4, .effort = {.codes = 1.1, .pairs = 3}}),
        zero_offset_(format.zero_offset) {}

  U32 zero(const WeightRow& row, const U32& column) const override {
    return row.zeros ? U32{(load(row.zeros(column), 4) >> 4 * row.place & 0xF) + zero_offset_} : U32{8};
  }

  Words decode(const WeightRow& row, const Run& run, Type type) const override {
    if (type == Type::U8) {
      const auto in_words = [&](int value) { return load(row.words(run.column(value)) + run.index % 2 * 2, 2); };
      const Words nibbles =
          row.words ? Words{in_words(0), in_words(4)} : load_split_codes(row, run, run.segment * kHalfColumns, 4);
      return {widen_nibbles(nibbles[0]), widen_nibbles(nibbles[1])};
    }
    const Ptr from = row.words ? row.words(run.column(0)) : row.piece(run.segment * kHalfColumns + run.index * 4);
    const U32 word = load(from, 4, run.valid_columns != 0);
    Words all;
    for (int i = 0; i < kRunColumns / 2; ++i) {
      const U32 raised = in_both_halves(i % 2 * 4);
      all.push_back(less_zero(word >> i / 2 * 8 & nibbles_at(raised), raised, row, run, type));
    }
    return all;
  }

  // A pair is the two nibbles of one byte, which goes to both halves.
  CodePairs pairs(const WeightRow& row, const U32& member, const PairUse& /*use*/) const override {
    const U32 raised = 4 << 16;
    const auto fetch = [=](int segment) {
      if (!row.words) return load_words(row.piece(segment * kHalfColumns), kHalfColumns);
      Words all;
      for (int run = 0; run < 4; ++run)
        all.push_back(load(row.words(segment * kSegmentColumns + run * kRunColumns), 4));
      return all;
    };
    const auto pick = [=](int /*segment*/, Words words) {
      for (U32& word : words) word = permute_bytes(word, word, 0x1111 * member) & nibbles_at(raised);
      return words;
    };
    return {fetch, pick, raised};
  }

 private:
  int zero_offset_;
};

class AwqDecoder final : public IntegerDecoder {
 public:
  explicit AwqDecoder(const model::WeightFormat& format)
      : IntegerDecoder(format, {.effort = {.codes = 1.8, .pairs = 5}, .whole_registers = 28}) {}

  int registers(const CodeUse& use) const override {
    return IntegerDecoder::registers(use) + (use.input == model::Element::F32 ? 32 : 16);
  }

  U32 zero(const WeightRow& row, const U32& column) const override {
    return load(row.zeros(column), 4) >> (8 * byte_of(row) + row.place / 2 % 2 * 4) & 0xF;
  }

  Words decode(const WeightRow& row, const Run& run, Type type) const override {
    const auto word = [&](int i) { return load(row.words(run.column(i)), 4, run.valid_columns != 0); };
    const auto four_codes = [&](int i) {
      return pack_bytes(word, i, byte_of(row)) >> row.place / 2 % 2 * 4 & in_all_bytes(0x0F);
    };
    if (type == Type::U8) return {four_codes(0), four_codes(4)};
    Words all;
    for (int i = 0; i < kRunColumns; i += 2) {
      const U32 first = word(i);
      all.push_back(less_zero(own_codes(row, first, word(i + 1)), raised(row), row, run, type));
    }
    return all;
  }

  CodePairs pairs(const WeightRow& row, const U32& member, const PairUse& /*use*/) const override {
    const auto fetch = [=](int segment) {
      const auto word = [&](int column) { return load(row.words(segment * kSegmentColumns + 2 * member + column), 4); };
      Words all;
      for (int column = 0; column < kSegmentColumns; column += kRunColumns) {
        const U32 first = word(column);
        all.push_back(own_codes(row, first, word(column + 1)));
      }
      return all;
    };
    return {fetch, [](int /*segment*/, const Words& fetched) { return fetched; }, raised(row)};
  }

 private:
  // Where a word has the row's code.
  static U32 byte_of(const WeightRow& row) { return row.place % 2 * 2 + row.place / 4; }
  static U32 raised(const WeightRow& row) { return row.place / 2 % 2 * in_both_halves(4); }

  static U32 own_codes(const WeightRow& row, const U32& first, const U32& second) {
    return permute_bytes(first, second, 0x4400 + 0x1111 * byte_of(row)) & nibbles_at(raised(row));
  }
};

}  // namespace

std::unique_ptr<Decoder> make_int8(const model::WeightFormat& format) { return std::make_unique<Int8Decoder>(format); }
std::unique_ptr<Decoder> make_int4(const model::WeightFormat& format) {
  return std::make_unique<ColumnWordDecoder>(format);
}
std::unique_ptr<Decoder> make_awq(const model::WeightFormat& format) { return std::make_unique<AwqDecoder>(format); }

}  // namespace ptxgen::emitters
