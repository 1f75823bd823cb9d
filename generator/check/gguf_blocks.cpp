#include "generator/check/gguf_blocks.hpp"

#include <bit>
#include <stdexcept>

#include "emitters/formats/codebooks.hpp"
#include "generator/check/codec.hpp"

namespace ptxgen::generator {
namespace {

using emitters::Codebook;
using model::Element;

/// Offsets count bytes. Bits count from the low end of a byte, and on through the following ones.
struct Block {
  const std::uint8_t* bytes;

  int bits(int offset, int first, int count) const {
    int value = 0;
    for (int got = 0; got < first % 8 + count; got += 8) value |= bytes[offset + (first + got) / 8] << got;
    return (value >> first % 8) % (1 << count);
  }

  /// Element `index` of an array of fields that are `width` bits wide.
  int field(int offset, int index, int width) const { return bits(offset, index * width, width); }
  int byte(int offset) const { return bytes[offset]; }
  double number(Element element, int offset) const { return decode(element, bytes + offset, 0); }
  double half(int offset) const { return number(Element::F16, offset); }

  /// Of 32 codes, the low nibbles are the first 16.
  int nibble(int offset, int i) const { return field(offset + i % 16, i % 32 / 16, 4); }
  int five_bits(int offset, int i) const { return nibble(offset + 4, i) + 16 * field(offset, i, 1); }
  int two_bits(int offset, int i) const { return field(offset + i / 128 * 32 + i % 32, i % 128 / 32, 2); }

  /// Seven bits, and an eighth that makes their number even.
  int sign_of_seven(int offset, int first, int i) const {
    const unsigned seven = bits(offset, first, 7);
    return i % 8 == 7 ? std::popcount(seven) % 2 : bits(offset, first + i % 8, 1);
  }
};

double q4_k_or_q5_k(Block b, int i, bool five_bits) {
  const int j = i / 32;
  const int scale = j < 4 ? b.byte(4 + j) % 64 : b.byte(8 + j) % 16 + b.byte(j) / 64 * 16;
  const int minimum = j < 4 ? b.byte(8 + j) % 64 : b.byte(8 + j) / 16 + b.byte(4 + j) / 64 * 16;
  const int code = b.field((five_bits ? 48 : 16) + j / 2 * 32 + i % 32, j % 2, 4) +
                   (five_bits ? 16 * b.field(16 + i % 32, j, 1) : 0);
  return b.half(0) * scale * code - b.half(2) * minimum;
}

double q6_k(Block b, int i) {
  const int quarter = i % 128 / 32, low = b.field(i / 128 * 64 + quarter % 2 * 32 + i % 32, quarter / 2, 4);
  return b.half(208) * b.number(Element::I8, 192 + i / 16) * (low + 16 * b.two_bits(128, i) - 32);
}

double q3_k(Block b, int i) {
  const int t = i / 16, scale = b.field(96 + t % 8, t / 8, 4) + 16 * b.field(104 + t % 4, t / 4, 2);
  return b.half(108) * (scale - 32) * (b.two_bits(32, i) + 4 * b.field(i % 32, i / 32, 1) - 4);
}

double tq1_0(Block b, int i) {
  const int first = i < 160 ? 0 : (i < 240 ? 160 : 240), width = i < 160 ? 32 : (i < 240 ? 16 : 4);
  int fraction = b.byte(first / 5 + i % width);
  for (int digit = 0; digit < (i - first) / width; ++digit) fraction = fraction * 3 % 256;
  const int code = fraction * 3 / 256;
  return b.half(52) * (code - 1);
}

double e2m1(int code) {
  const auto byte = static_cast<std::uint8_t>(code);
  return decode(Element::E2M1, &byte, 0);
}

double looked_up(const Codebook& codebook, int entry, int i, int sign, int scale) {
  return codebook.value(entry, i % codebook.entry_values) * (1 - 2 * sign) * (2 * scale + 1);
}

double iq1(int entry, int i, int sign, int scale) {
  return (emitters::kIq1Codebook.value(entry, i % 8) + (1 - 2 * sign) / 8.0) * (2 * scale + 1);
}

double iq1_m(Block b, int i) {
  std::array<std::uint8_t, 2> d{};
  for (int t = 0; t < 4; ++t) d[t / 2] |= b.bits(48 + 2 * t, 12, 4) << t % 2 * 4;
  const int high = b.field(32, i / 8, 4);
  return Block{d.data()}.half(0) *
         iq1(b.byte(i / 8) + high % 8 * 256, i, high / 8, b.field(48 + i / 64 * 2, i / 16 % 4, 3));
}

}  // namespace

double decode_in_block(model::WeightKind kind, const std::uint8_t* block, int i) {
  using enum model::WeightKind;
  using namespace emitters;
  const Block b{block};
  const int j = i / 32, run = i / 8, l = run % 4;
  // clang-format off
  switch (kind) {
    case Q2_K:    return b.half(80) * (b.byte(i / 16) % 16) * b.two_bits(16, i) - b.half(82) * b.bits(i / 16, 4, 4);
    case Q3_K:    return q3_k(b, i);
    case Q4_K:    return q4_k_or_q5_k(b, i, false);
    case Q5_K:    return q4_k_or_q5_k(b, i, true);
    case Q6_K:    return q6_k(b, i);
    case Q4_0:    return b.half(0) * (b.nibble(2, i) - 8);
    case Q4_1:    return b.half(0) * b.nibble(4, i) + b.half(2);
    case Q5_0:    return b.half(0) * (b.five_bits(2, i) - 16);
    case Q5_1:    return b.half(0) * b.five_bits(4, i) + b.half(2);
    case Q8_0:    return b.half(0) * b.number(Element::I8, 2 + i);
    case Q1_0:    return b.half(0) * (2 * b.field(2, i, 1) - 1);
    case Q2_0:    return b.half(0) * (b.field(2, i, 2) - 1);
    case TQ1_0:   return tq1_0(b, i);
    case TQ2_0:   return b.half(64) * (b.two_bits(0, i) - 1);
    case IQ4_NL:  return b.half(0) * kIq4Levels[b.nibble(2, i)];
    case IQ4_XS:  return b.half(0) * (b.field(4, j, 4) + 16 * b.field(2, j, 2) - 32) *
                         kIq4Levels[b.nibble(8 + 16 * j, i)];
    case Mxfp4:   return b.number(Element::UE8M0, 0) * e2m1(b.nibble(1, i));
    case Nvfp4:   return b.number(Element::E4M3, i / 16) * e2m1(b.field(4 + i / 16 * 8 + i % 8, i % 16 / 8, 4));
    case IQ3_S:   return b.half(0) * looked_up(kIq3SCodebook, b.byte(2 + i / 4) + 256 * b.field(66, i / 4, 1), i,
                                               b.field(74, i, 1), b.field(106, j, 4));
    case IQ3_XXS: return b.half(0) / 4 * looked_up(kIq3XxsCodebook, b.byte(2 + i / 4), i,
                                                   b.sign_of_seven(66 + 4 * j, 7 * l, i), b.bits(66 + 4 * j, 28, 4));
    case IQ2_S:   return b.half(0) / 8 * looked_up(kIq2SCodebook, b.byte(2 + run) + 256 * b.field(66, run, 2), i,
                                                   b.field(34, i, 1), b.field(74, i / 16, 4));
    case IQ2_XS:  return b.half(0) / 8 * looked_up(kIq2XsCodebook, b.bits(2 + 2 * run, 0, 9), i,
                                                   b.sign_of_seven(2 + 2 * run, 9, i), b.field(66, i / 16, 4));
    case IQ2_XXS: return b.half(0) / 8 * looked_up(kIq2XxsCodebook, b.byte(2 + 8 * j + l), i,
                                                   b.sign_of_seven(6 + 8 * j, 7 * l, i), b.bits(6 + 8 * j, 28, 4));
    case IQ1_S:   return b.half(0) * iq1(b.byte(2 + run) + 256 * b.field(34 + 2 * j, l, 3), i,
                                         b.bits(34 + 2 * j, 15, 1), b.bits(34 + 2 * j, 12, 3));
    case IQ1_M:   return iq1_m(b, i);
    default:      throw std::logic_error("the reference cannot decode this format's blocks");
  }
  // clang-format on
}

}  // namespace ptxgen::generator
