// E2M1 codes as 16-bit floats.
#pragma once

#include "emitters/formats/decoder.hpp"

namespace ptxgen::emitters {

/// Pair i has nibbles i and i + 4 of the word.
dsl::Words eight_codes(const dsl::U32& word, dsl::Type half);
/// `Decoder::exponent` for those.
inline int e2m1_exponent(dsl::Type half) { return HalfFormat{half}.bias - 1; }

/// The low four nibbles of a word as two pairs, each its value over `kFourCodesUnit`. A pair has neighbours,
/// or if `alternate` every other nibble.
dsl::Words four_codes(const dsl::U32& nibbles, bool alternate, dsl::Type half, const WeightRow& row);
inline constexpr float kFourCodesUnit = -4;

}  // namespace ptxgen::emitters
