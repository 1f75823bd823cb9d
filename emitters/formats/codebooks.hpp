// The values by which GGUF's `iq` formats are defined. They are those of ggml (https://github.com/ggml-org/ggml),
// copyright the ggml authors, under the MIT licence.
#pragma once

#include <array>
#include <string_view>

namespace ptxgen::emitters {

inline constexpr std::array kIq4Levels{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};

/// Entries of 8 or 4 values, each of which is one of a few levels.
struct Codebook {
  int entry_values;
  std::array<int, 8> levels;
  std::string_view entries;  ///< Each is four hexadecimal digits, with the first value's level in the lowest bits.

  int size() const { return static_cast<int>(entries.size() / 4); }
  int value(int entry, int index) const;
};

extern const Codebook kIq2XxsCodebook, kIq2XsCodebook, kIq2SCodebook, kIq3XxsCodebook, kIq3SCodebook, kIq1Codebook;

}  // namespace ptxgen::emitters
