// The formats of x and y: floats, E4M3, and the two layouts of Q8_1.
#pragma once

#include <array>

#include "emitters/formats/decoder.hpp"

namespace ptxgen::emitters {

/// Where the fields of a Q8_1 block lie. The f16 `d` is followed by the f16 `sum`.
struct Q8Block {
  static constexpr int kBytes = 36;

  explicit Q8Block(model::Element element)
      : d(element == model::Element::Q8_1 ? 0 : kSegmentColumns), codes(element == model::Element::Q8_1 ? 4 : 0) {}

  int d;
  int codes;
};

inline bool is_q8_1(model::Element element) {
  return element == model::Element::Q8_1 || element == model::Element::Q8_1Tail;
}

/// The words of a run of floats, or of Q8_1's codes.
inline int run_words(model::Element element) {
  return (is_q8_1(element) ? kRunColumns : bytes_of(element, kRunColumns)) / 4;
}

/// Those of a run of a row. Past its valid columns it reads as zeros.
dsl::Words load_run(model::Element element, const dsl::Ptr& row, const Run& run);

/// The bits of a Q8_1 segment's d; 0 where `guard` is false.
dsl::U32 load_q8_1_d(model::Element element, const dsl::Ptr& row, const dsl::U32& segment, const dsl::Pred& guard);

/// The values of that run.
RunValues load_values(model::Element element, const dsl::Ptr& row, const Run& run);

/// Element `column` of a row of floats; 0 where `guard` is false.
dsl::F32 load_float(model::Element element, const dsl::Ptr& row, const dsl::U32& column, const dsl::Pred& guard = true);

/// Rounds `value` and stores it as element `column` of a row of floats.
void store_float(model::Element element, const dsl::Ptr& row, const dsl::U32& column, const dsl::F32& value,
                 const dsl::Pred& guard = true);

}  // namespace ptxgen::emitters
