// The magnitudes of stored values, for admission. They order as their bits do, so the largest of a run is found in a
// loop that compilers vectorise.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <span>
#include <stdexcept>

#include "runtime/model/element.hpp"

namespace ptxgen::model {

static_assert(std::endian::native == std::endian::little, "the formats are little-endian");

using Bytes = std::span<const std::byte>;

template <class Word>
Word load(Bytes bytes, std::size_t index) {
  Word word;
  std::memcpy(&word, bytes.data() + index * sizeof word, sizeof word);
  return word;
}

template <class Word>
Word largest_masked(Bytes bytes, Word mask) {
  // The mask clears the sign of a wide word, and x86-64's baseline compares only signed ones.
  using Lane = std::conditional_t<sizeof(Word) == 1, Word, std::make_signed_t<Word>>;
  Lane largest = 0;
  for (std::size_t i = 0; i < bytes.size() / sizeof(Word); ++i) {
    largest = std::max(largest, static_cast<Lane>(load<Word>(bytes, i) & mask));
  }
  return largest;
}

inline constexpr double kReserved = std::numeric_limits<double>::quiet_NaN();

/// Whether code times scale, which a double holds exactly, rounds to a finite f32. False for a reserved code.
inline bool fits_f32(double code, double scale) { return code * scale < 0x1.ffffffp127; }

inline constexpr auto kE4M3 = [] {
  std::array<double, 128> values{};
  for (int code = 0; code < 127; ++code) {
    const int exponent = code >> 3;
    const int mantissa = code & 7;
    values[code] = (exponent == 0 ? mantissa : (8 + mantissa) << (exponent - 1)) / 512.0;
  }
  values[127] = kReserved;
  return values;
}();

inline constexpr std::array<double, 8> kE2M1 = {0, 0.5, 1, 1.5, 2, 3, 4, 6};

/// The largest magnitude in a run of floats; not finite if any of them is invalid.
inline double largest_magnitude(Element element, Bytes run) {
  if (element == Element::F32) return std::bit_cast<float>(largest_masked<std::uint32_t>(run, 0x7FFF'FFFF));
  if (element == Element::BF16) {
    return std::bit_cast<float>(std::uint32_t{largest_masked<std::uint16_t>(run, 0x7FFF)} << 16);
  }
  if (element == Element::F16) {
    const int bits = largest_masked<std::uint16_t>(run, 0x7FFF), exponent = bits >> 10;
    return exponent == 31 ? kReserved
                          : std::ldexp(bits % 1024 + (exponent == 0 ? 0 : 1024), std::max(exponent, 1) - 25);
  }
  if (element == Element::E4M3) return kE4M3[largest_masked<std::uint8_t>(run, 0x7F)];
  if (element != Element::UE8M0) throw std::logic_error("admission has no rule for this type");
  const std::uint64_t byte = largest_masked<std::uint8_t>(run, 0xFF);
  return byte == 0xFF ? kReserved : std::bit_cast<double>((byte + 1023 - 127) << 52);
}

}  // namespace ptxgen::model
