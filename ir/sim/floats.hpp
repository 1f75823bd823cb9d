// Short floats, held in the low bits of a word, and the GPU's rules for NaN.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

namespace ptxgen::sim {

/// Every NaN that a GPU computes has all bits but the sign set.
inline constexpr std::uint32_t kNan32 = 0x7FFFFFFF;
inline constexpr std::uint32_t kNan16 = 0x7FFF;

inline float canonical(float x) {
  return std::bit_cast<float>(std::isnan(x) ? kNan32 : std::bit_cast<std::uint32_t>(x));
}

/// For exponents of normal doubles.
inline double power_of_two(int exponent) {
  return std::bit_cast<double>(static_cast<std::uint64_t>(exponent + 1023) << 52);
}

inline float from_bf16(std::uint32_t bits) { return std::bit_cast<float>(bits << 16); }

inline float from_f16(std::uint32_t bits) {
  const int exponent = static_cast<int>(bits >> 10 & 31);
  const std::uint32_t fraction = bits & 0x3FF;
  if (exponent == 31 && fraction != 0) return std::bit_cast<float>(kNan32);
  const double finite = (fraction + (exponent == 0 ? 0 : 0x400)) * power_of_two(std::max(exponent, 1) - 25);
  const float magnitude = exponent == 31 ? std::numeric_limits<float>::infinity() : static_cast<float>(finite);
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

/// Of the low four bits.
inline float from_e2m1(std::uint32_t bits) {
  const float magnitude = std::array{0.0F, 0.5F, 1.0F, 1.5F, 2.0F, 3.0F, 4.0F, 6.0F}[bits & 7];
  return (bits & 8) != 0 ? -magnitude : magnitude;
}

/// Rounds to nearest even, to the 16-bit format with this many fraction bits.
template <int kFractionBits>
std::uint32_t to_16_bits(double x) {
  constexpr int kBias = (1 << (14 - kFractionBits)) - 1;
  if (std::isnan(x)) return kNan16;
  const double magnitude = std::min(std::abs(x), power_of_two(kBias + 1));
  const int exponent = std::max(static_cast<int>(std::bit_cast<std::uint64_t>(magnitude) >> 52) - 1023, 1 - kBias);
  // Adding a number whose last place is the result's makes the host round, and leaves the significand in the low bits.
  const double rounded = magnitude + power_of_two(exponent - kFractionBits + 52);
  const auto significand = static_cast<std::uint32_t>(std::bit_cast<std::uint64_t>(rounded));
  // The significand's leading one, or its carry, counts towards the exponent.
  return (std::signbit(x) ? 0x8000 : 0) | (((exponent + kBias - 1) << kFractionBits) + significand);
}

inline std::uint32_t to_f16(double x) { return to_16_bits<10>(x); }
inline std::uint32_t to_bf16(double x) { return to_16_bits<7>(x); }

}  // namespace ptxgen::sim
