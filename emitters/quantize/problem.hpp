#pragma once

#include <cstdint>
#include <string_view>

#include "emitters/kit/extent.hpp"
#include "runtime/model/element.hpp"

namespace ptxgen::emitters {

/// What the values are divided by on their way to E4M3.
enum class E4m3Scale : std::uint8_t {
  Fitted,      ///< Each block has its own, in the f32 operand `y_scales` [m, ceil(k / block)].
  PowerOfTwo,  ///< Likewise, and rounded up.
  Given,       ///< All share the launch scalar `scale`.
};

/// Float x[m, k] to y[m, k], which is Q8_1 or E4M3.
struct QuantizeProblem {
  static constexpr std::string_view kName = "quantize";
  static constexpr bool kIsUntuned = true;

  Extent m;
  Extent k;  ///< For Q8_1, `max` is a multiple of 32.
  model::Element input = model::Element::F32;
  model::Element output = model::Element::Q8_1;
  std::int64_t block = 128;  ///< For `y_scales`.
  E4m3Scale scale = E4m3Scale::Fitted;

  bool has_y_scales() const { return output == model::Element::E4M3 && scale != E4m3Scale::Given; }
};

}  // namespace ptxgen::emitters
