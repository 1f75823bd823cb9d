// The formats of x and y: floats, and the two layouts of Q8_1.
#pragma once

#include <array>

#include "emitters/formats/decoder.hpp"

namespace ptxgen::emitters {

using RunValues = std::array<dsl::F32, kRunColumns>;

/// Where the fields of a Q8_1 block lie. The f16 `d` is followed by the f16 `sum`.
struct Q8Block {
  static constexpr int kBytes = 36;
  /// Every value is below 2 to this power.
  static constexpr int kMagnitudeExponent = 23;

  explicit Q8Block(model::Element element)
      : d(element == model::Element::Q8_1 ? 0 : kGroupColumns), codes(element == model::Element::Q8_1 ? 4 : 0) {}

  int d;
  int codes;
};

inline bool is_q8_1(model::Element element) {
  return element == model::Element::Q8_1 || element == model::Element::Q8_1Tail;
}

/// The DSL's type for F32, F16 or BF16.
dsl::Type float_type(model::Element element);

/// Run `run` of group `group` of a row, as it is stored. Past its first `valid_columns` it reads as zeros; for Q8_1
/// those are all or none.
dsl::Words load_run(model::Element element, const dsl::Ptr& row, const dsl::U32& group, const dsl::U32& run,
                    const dsl::U32& valid_columns);

/// The values in what `load_run` gave, each times `factor`, a power of two. For Q8_1 it is at most 2^96.
RunValues run_values(model::Element element, const dsl::Words& run, const dsl::F32& factor = 1.0F);

/// Rounds `value` and stores it as element `column` of a row of floats.
void store_float(model::Element element, const dsl::Ptr& row, const dsl::U32& column, const dsl::F32& value,
                 const dsl::Pred& guard = true);

}  // namespace ptxgen::emitters
