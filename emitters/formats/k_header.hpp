// The first 16 bytes of a q4_k or q5_k block: d, dmin, and a 6-bit scale and minimum for each of its eight segments.
#pragma once

#include "emitters/formats/decoder.hpp"

namespace ptxgen::emitters {

struct KHeader {
  static constexpr int kBytes = 16;
  static constexpr int kSegments = 8;

  /// Eight fields, a byte each.
  using Fields = std::array<dsl::U32, 2>;

  explicit KHeader(const dsl::Ptr& block);

  /// With `odd_codes_raised`, for codes that are 16 times too large in the odd segments.
  Scaling scaling(const dsl::U32& segment, bool odd_codes_raised) const;

  Fields scales, minima;
  dsl::F32 d, dmin;
};

}  // namespace ptxgen::emitters
