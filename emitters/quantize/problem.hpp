#pragma once

#include <string_view>

#include "emitters/kit/extent.hpp"
#include "emitters/kit/pins.hpp"
#include "runtime/model/element.hpp"

namespace ptxgen::emitters {

/// Float x[m, k] to y[m, k], which is Q8_1, or E4M3 with the f32 `y_scales` [m, ceil(k / block)].
struct QuantizeProblem {
  static constexpr std::string_view kName = "quantize";
  static constexpr PartKind kParts = PartKind::Steps;

  Extent m;
  Extent k;  ///< For Q8_1, `max` is a multiple of 32.
  model::Element input = model::Element::F32;
  model::Element output = model::Element::Q8_1;
  std::int64_t block = 128;          ///< For E4M3.
  bool power_of_two_scales = false;  ///< For E4M3.
};

}  // namespace ptxgen::emitters
