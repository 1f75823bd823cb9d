#include "generator/import/format_reading.hpp"

#include <fmt/format.h>

#include "generator/import/name_text.hpp"
#include "generator/text.hpp"

namespace ptxgen::generator {

using model::Element;

std::string FormatReading::no_kernel_takes(std::string_view what) const {
  const bool is_quantised = !is_plain_float(codes()) || weight.scales() || weight.stranger();
  const std::string stated = is_quantised ? quantization().text() : "";
  return fmt::format("no kernel takes {}{}{}", what, stated.empty() ? "" : "; the config has ", stated);
}

std::string FormatReading::no_kernel_takes_with(const StoredTensor& companion) const {
  return no_kernel_takes(fmt::format("{} weights with {}", codes().type.name, companion.text()));
}

std::string FormatReading::no_kernel_takes_these(std::string_view how) const {
  return no_kernel_takes(fmt::format("{} weights {}", storage, how));
}

void FormatReading::fail_scales(std::string_view cause) const {
  checkpoint.fail(
      fmt::format("the scales {} do not fit the weight {}: {}", weight.scales()->text(), codes().text(), cause));
}

Obstacle FormatReading::take_scales(std::span<const std::string_view> own) const {
  const StoredTensor* const scales = layer.parts[0].scales = weight.scales();
  const StoredWeight::Companion* const stranger = weight.stranger(own);
  // ComfyUI keeps scales in tiles under the shape of plain rows, and marks its weights with this tensor.
  const bool is_marked = stranger && stranger->part == "comfy_quant";
  if (stranger && !is_marked) return no_kernel_takes_with(*stranger->tensor);
  if (!scales) {
    const std::string stem{weight.stem};
    const bool is_module = weight.form == StoredWeight::Form::Module || weight.form == StoredWeight::Form::Packed;
    checkpoint.fail_missing(
        fmt::format("the scale tensor of {} is missing: expected {} or the like{}", codes().text(),
                    is_module ? shown(stem + ".scale") + ", " + shown(stem + ".weight_scale") : shown(stem + "_scales"),
                    codes().type.name == "I8" ? ", since I8 is read as packed FP4" : ""));
  }
  const std::string sign = is_marked ? shown(stranger->tensor->name) : quantization().sign_of_tiles;
  if (sign.empty() || has_one_value(*scales)) return std::nullopt;
  return fmt::format("{} shows that its scales may lie in tiles, a layout that no kernel takes", sign);
}

std::optional<Element> scale_element(const StoredTensor& scales) {
  return is_among(scales.type.name, {"F8_E8M0", "U8"}) ? Element::UE8M0 : float_element(scales);
}

std::optional<Element> float_element(const StoredTensor& tensor) {
  const auto element = model::find_element(lower_case(tensor.type.name));
  return element && is_linear_float(*element) ? element : std::nullopt;
}

}  // namespace ptxgen::generator
