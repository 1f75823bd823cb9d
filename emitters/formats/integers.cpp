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
#include "ir/dsl/convert.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;

constexpr std::uint32_t kLowNibbles = in_both_halves(0xF);

class IntegerDecoder : public Decoder {
 public:
  IntegerDecoder(const model::WeightFormat& format, DecoderTraits traits)
      : Decoder([&] {
          traits.scale_columns = format.scales->columns;
          return traits;
        }()),
        scales_(*format.scales) {}

  int exponent(Type type) const final { return integer_exponent(type); }
  int registers(const CodeUse& use) const override { return 8 * use.column_tiles; }
  Scaling scaling(const WeightRow& row, const U32& column) const final { return planar_scaling(scales_, row, column); }

  Words decode(const WeightRow& row, const Run& run, Type type) const final {
    const Type pair_type = type == Type::F16 ? Type::F16x2 : Type::BF16x2;
    const U32 one = in_both_halves(HalfFormat{type}.bias << HalfFormat{type}.mantissa_bits);
    const U32 minus_zero = zero(row, run.segment * kSegmentColumns) * in_both_halves(1) + in_both_halves(0x8000);
    Words pairs = codes(row, run);
    for (U32& pair : pairs)
      pair = fma(pair.reinterpret(pair_type), one.reinterpret(pair_type), minus_zero.reinterpret(pair_type))
                 .reinterpret(Type::U32);
    return pairs;
  }

  // The FMA that takes off the zero also raises the codes as far as one bf16 can.
  WholeWeights whole(const WeightRow& row, const U32& member, Type type) const final {
    if (type != Type::BF16) return Decoder::whole(row, member, type);
    const auto weights = [=, this](int segment, const Words& fetched) {
      const F32 offset = small_integer(zero(row, segment * kSegmentColumns)) * (-1 / whole_unit(type));
      const Value offsets = pick_halves(offset.reinterpret(Type::U32), 0, 1, 1).reinterpret(Type::BF16x2);
      Words all = pairs(row, fetched, member);
      for (U32& pair : all)
        pair = fma(pair.reinterpret(Type::BF16x2), bf16_power_pair(127), offsets).reinterpret(Type::U32);
      return scale_pairs(all, scales_, row, segment, member);
    };
    return {[=, this](int segment) { return fetch(row, segment, member); }, weights};
  }

  float whole_unit(Type /*type*/) const final { return std::ldexp(1.0F, integer_exponent(Type::BF16) - 127); }

 private:
  virtual U32 zero(const WeightRow& row, const U32& column) const = 0;

  /// Unsigned, in pairs.
  virtual Words codes(const WeightRow& row, const Run& run) const = 0;

  // The same in the two steps of `WholeWeights`.
  virtual Words fetch(const WeightRow& row, int segment, const U32& member) const = 0;
  virtual Words pairs(const WeightRow& row, const Words& fetched, const U32& member) const = 0;

  model::ScalePlane scales_;
};

class Int8Decoder final : public IntegerDecoder {
 public:
  explicit Int8Decoder(const model::WeightFormat& format) : IntegerDecoder(format, {.effort = {.codes = 1.3}}) {}

 private:
  U32 zero(const WeightRow& /*row*/, const U32& /*column*/) const override { return 128; }

  Words codes(const WeightRow& row, const Run& run) const override {
    Words all;
    for (const U32& word : load_codes(row, run, run.column(0), kRunColumns))
      std::ranges::copy(widen_bytes(word ^ in_all_bytes(0x80)), std::back_inserter(all));
    return all;
  }

  Words fetch(const WeightRow& row, int segment, const U32& member) const override {
    Words all;
    for (int run = 0; run < 4; ++run)
      all.push_back(
          load(row.piece(segment * kSegmentColumns + run / 2 * kHalfColumns) + run % 2 * kRunColumns + 2 * member, 2));
    return all;
  }

  Words pairs(const WeightRow& /*row*/, const Words& fetched, const U32& /*member*/) const override {
    Words all;
    for (const U32& two : fetched) all.push_back(widen_bytes(two ^ 0x8080)[0]);
    return all;
  }
};

/// int4_planar and gptq.
class ColumnWordDecoder final : public IntegerDecoder {
 public:
  explicit ColumnWordDecoder(const model::WeightFormat& format)
      : IntegerDecoder(format,
                       {.order = {0, 4, 1, 5, 2, 6, 3, 7}, .load_bytes = 4, .effort = {.codes = 1.2, .whole = 1.3}}),
        zero_offset_(format.zero_offset) {}

 private:
  U32 zero(const WeightRow& row, const U32& column) const override {
    return row.zeros ? U32{(load(row.zeros(column), 4) >> 4 * row.place & 0xF) + zero_offset_} : U32{8};
  }

  Words codes(const WeightRow& row, const Run& run) const override {
    const Ptr from = row.words ? row.words(run.column(0)) : row.codes + run.segment * kHalfColumns + run.index * 4;
    const U32 word = load(from, 4, run.valid_columns != 0);
    return {word & kLowNibbles, word >> 4 & kLowNibbles, word >> 8 & kLowNibbles, word >> 12 & kLowNibbles};
  }

  Words fetch(const WeightRow& row, int segment, const U32& /*member*/) const override {
    if (!row.words) return load_words(row.piece(segment * kHalfColumns), kHalfColumns);
    Words all;
    for (int run = 0; run < 4; ++run) all.push_back(load(row.words(segment * kSegmentColumns + run * kRunColumns), 4));
    return all;
  }

  Words pairs(const WeightRow& /*row*/, const Words& fetched, const U32& member) const override {
    Words all;
    for (const U32& word : fetched) all.emplace_back(permute_bytes(word, 0, 0x4440 + member) * 0x1001 & kLowNibbles);
    return all;
  }

  int zero_offset_;
};

class AwqDecoder final : public IntegerDecoder {
 public:
  explicit AwqDecoder(const model::WeightFormat& format)
      : IntegerDecoder(format, {.effort = {.codes = 2, .whole = 2}, .whole_registers = 28}) {}

  int registers(const CodeUse& use) const override { return IntegerDecoder::registers(use) + 16; }

 private:
  /// Of the row's code in a word.
  static U32 first_bit(const WeightRow& row) { return row.place % 2 * 16 + row.place / 2 * 4; }

  static U32 pair_of(const WeightRow& row, const U32& first, const U32& second) {
    return permute_bytes(first, second, 0x5410 + row.place % 2 * 0x2222) >> row.place / 2 * 4 & kLowNibbles;
  }

  U32 zero(const WeightRow& row, const U32& column) const override {
    return load(row.zeros(column), 4) >> first_bit(row) & 0xF;
  }

  Words codes(const WeightRow& row, const Run& run) const override {
    const auto word = [&](int i) { return load(row.words(run.column(i)), 4, run.valid_columns != 0); };
    Words all;
    for (int i = 0; i < kRunColumns; i += 2) all.push_back(pair_of(row, word(i), word(i + 1)));
    return all;
  }

  Words fetch(const WeightRow& row, int segment, const U32& member) const override {
    const auto word = [&](int column) { return load(row.words(segment * kSegmentColumns + 2 * member + column), 4); };
    Words all;
    for (int column = 0; column < kSegmentColumns; column += kRunColumns)
      all.push_back(pair_of(row, word(column), word(column + 1)));
    return all;
  }

  Words pairs(const WeightRow& /*row*/, const Words& fetched, const U32& /*member*/) const override { return fetched; }
};

}  // namespace

std::unique_ptr<Decoder> make_int8(const model::WeightFormat& format) { return std::make_unique<Int8Decoder>(format); }
std::unique_ptr<Decoder> make_int4(const model::WeightFormat& format) {
  return std::make_unique<ColumnWordDecoder>(format);
}
std::unique_ptr<Decoder> make_awq(const model::WeightFormat& format) { return std::make_unique<AwqDecoder>(format); }

}  // namespace ptxgen::emitters
