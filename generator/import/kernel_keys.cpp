#include "generator/import/kernel_keys.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "runtime/model/linear_search.hpp"

namespace ptxgen::generator {

using model::Element;
using model::ScaleKey;

std::string format_keys(const model::WeightFormat& format, std::int64_t k) {
  const model::WeightInfo& row = info(format.kind);
  std::string keys;
  if (const auto& scales = format.scales) {
    if (row.scale_key == ScaleKey::Block) keys += fmt::format(R"(, "block": [{}, {}])", scales->rows, scales->columns);
    if (row.scale_key == ScaleKey::Group) keys += fmt::format(R"(, "group": {})", std::min(scales->columns, k));
    if (!row.scale_elements.empty()) keys += fmt::format(R"(, "scale": "{}")", info(scales->element).name);
  }
  if (format.has_optional_plane) keys += fmt::format(R"(, "{}": true)", row.planes.back().name());
  if (row.zero_offset) keys += fmt::format(R"(, "zero_offset": {})", format.zero_offset);
  if (format.tensor_scale_divides) keys += R"(, "tensor_scale_divides": true)";
  return keys;
}

void Quantizers::add(const model::WeightFormat& format, Element input, std::int64_t rows, std::int64_t k) {
  if (is_linear_float(input)) return;
  std::int64_t& most = most_rows_[{input, k, std::min(format.x_scale_columns(input), k)}];
  most = std::max(most, rows);
}

std::vector<ImportedKernel> Quantizers::kernels() const {
  std::vector<ImportedKernel> kernels;
  for (const auto& [x, rows] : most_rows_) {
    const auto& [type, k, block] = x;
    // It reads what such linears write.
    ImportedKernel& kernel = kernels.emplace_back(
        ImportedKernel{.name = fmt::format("quantize_{}_{}", info(type).name, k),
                       .op = "quantize",
                       .keys = fmt::format(R"("k": {}, "m": {{"max": {}}}, "input": "{}", "output": "{}")", k, rows,
                                           info(model::default_output(type)).name, info(type).name)});
    if (type != Element::E4M3) continue;
    kernel.name += block == 0 ? "_given" : fmt::format("_block{}", block);
    kernel.keys += block == 0 ? R"(, "scale": "given")" : fmt::format(R"(, "block": {})", block);
  }
  return kernels;
}

}  // namespace ptxgen::generator
