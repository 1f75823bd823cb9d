// The bit tricks that decoders and quantisers share.
#pragma once

#include <functional>
#include <span>

#include "ptxgen/dsl/memory.hpp"

namespace ptxgen::emitters {

struct HalfFormat {
  explicit HalfFormat(dsl::Type half)
      : mantissa_bits(half == dsl::Type::F16 ? 10 : 7), bias(half == dsl::Type::F16 ? 15 : 127) {}

  int mantissa_bits;
  int bias;
};

constexpr std::uint32_t in_both_halves(std::uint32_t bits) { return bits * 0x1'0001; }
constexpr std::uint32_t in_all_bytes(std::uint32_t bits) { return bits * 0x0101'0101; }

/// 2 to the power `exponent` in both halves of a pair of F16 or BF16.
inline dsl::U32 power_pair(int exponent, dsl::Type half) {
  return in_both_halves((HalfFormat{half}.bias + exponent) << HalfFormat{half}.mantissa_bits);
}
/// The same, but each half's exponent is lowered by the number in that half of `raised`.
inline dsl::U32 power_pair(int exponent, dsl::Type half, const dsl::U32& raised) {
  return power_pair(exponent, half) - (raised << HalfFormat{half}.mantissa_bits);
}
/// a * b + c, for pairs of F16 or BF16.
dsl::U32 fma_pairs(const dsl::U32& a, const dsl::U32& b, const dsl::U32& c, dsl::Type half);

/// `word`, shifted so that its bit `from` becomes bit `to`.
dsl::U32 move_bits(const dsl::U32& word, const dsl::U32& from, const dsl::U32& to);

/// The float of `bits`, which are below 2^23, less `offset`. This is quicker than a conversion.
dsl::F32 small_integer(const dsl::U32& bits, int offset = 0);
/// The same for one byte of a word.
dsl::F32 byte_as_float(const dsl::U32& word, const dsl::U32& byte, int offset = 0);

/// Each byte of a word as a 16-bit code.
dsl::Words widen_bytes(const dsl::U32& bytes);

/// Each of the four low nibbles of a word as a byte.
dsl::U32 widen_nibbles(const dsl::U32& nibbles);

/// Byte `byte` of each of the words `first` to `first` + 3, as one word.
dsl::U32 pack_bytes(const std::function<dsl::U32(int)>& word, int first, const dsl::U32& byte = 0);

/// The bits of the largest magnitude. Compared as integers, a NaN is the largest, so it is not lost.
dsl::U32 largest_bits(std::span<const dsl::F32> values);

}  // namespace ptxgen::emitters
