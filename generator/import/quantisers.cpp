#include "generator/import/quantisers.hpp"

#include <algorithm>

#include "generator/import/name_text.hpp"
#include "generator/import/planes.hpp"

namespace ptxgen::generator {
namespace {

using model::default_format;
using model::WeightKind;

using Values = std::set<std::string>;

/// What the config gives under any of these keys.
Values stated(const FormatReading& reading, Words keys) {
  Values all;
  for (const auto& [key, values] : reading.quantization().traits) {
    if (is_among(key, keys)) all.insert(values.begin(), values.end());
  }
  return all;
}

/// Where layers differ, it is each one's shapes that show its width.
bool may_have_four_bits(const FormatReading& reading) {
  const Values widths = stated(reading, {"bits", "w_bit", "num_bits"});
  return widths.empty() || widths.contains("4");
}

constexpr std::string_view kOtherWidth = "of other than 4 bits";

}  // namespace

Obstacle read_awq(const FormatReading& reading) {
  if (!may_have_four_bits(reading)) return reading.no_kernel_takes_these(kOtherWidth);
  const Values layouts = stated(reading, {"version", "format", "checkpoint_format"});
  if (!layouts.empty() && layouts != Values{"gemm"})
    return reading.no_kernel_takes_these("in a layout other than gemm");
  if (reading.quantization().has("zero_point", "false")) return reading.no_kernel_takes_these("with no zero points");
  return read_planes(reading, default_format(WeightKind::Awq), {.zeros = "qzeros"});
}

Obstacle read_gptq(const FormatReading& reading) {
  if (!may_have_four_bits(reading)) return reading.no_kernel_takes_these(kOtherWidth);
  const Values layouts = stated(reading, {"format", "checkpoint_format"});
  const bool is_second_version = layouts == Values{"gptq_v2"};
  if ((!layouts.empty() && layouts != Values{"gptq"} && !is_second_version) ||
      reading.quantization().has("is_marlin_format", "true")) {
    return reading.no_kernel_takes_these("unless their layout is either gptq or gptq_v2");
  }
  model::WeightFormat format = default_format(WeightKind::Gptq);
  format.zero_offset = is_second_version ? 0 : 1;
  return read_planes(reading, format, {.zeros = "qzeros", .groups_of_columns = "g_idx"});
}

Obstacle read_packed_integers(const FormatReading& reading) {
  constexpr PlaneNames kNames{
      .zeros = "weight_zero_point", .groups_of_columns = "weight_g_idx", .shape = "weight_shape"};
  if (!may_have_four_bits(reading)) return reading.no_kernel_takes_these(kOtherWidth);
  if (!reading.weight.find(kNames.shape) && stated(reading, {"num_bits"}) != Values{"4"}) {
    return reading.no_kernel_takes_these("whose width neither a weight_shape nor the config settles");
  }
  if (!reading.weight.find(kNames.zeros) && stated(reading, {"symmetric"}) == Values{"false"}) {
    return reading.no_kernel_takes_these("that are asymmetric, and have no weight_zero_point");
  }
  return read_planes(reading, default_format(WeightKind::Int4Planar), kNames);
}

Obstacle read_int8(const FormatReading& reading) {
  if (stated(reading, {"symmetric"}) == Values{"false"}) return reading.no_kernel_takes_these("that are asymmetric");
  return read_planes(reading, default_format(WeightKind::Int8Planar), {.groups_of_columns = "weight_g_idx"});
}

Obstacle read_compressed_nvfp4(const FormatReading& reading) {
  model::WeightFormat format = default_format(WeightKind::Nvfp4Planar);
  format.tensor_scale_divides = true;
  return read_planes(reading, format, {.tensor_scale = "weight_global_scale"});
}

// Others give the same names to scales in tiles, and to nibbles in the other order.
Obstacle read_modelopt_nvfp4(const FormatReading& reading) {
  const auto is_sign = [](const std::string& value) { return contains_any(value, {"modelopt", "nvfp4"}); };
  if (std::ranges::none_of(stated(reading, {"quant_method", "quant_algo"}), is_sign)) {
    return reading.no_kernel_takes_these("unless a config such as hf_quant_config.json confirms the format");
  }
  return read_planes(reading, default_format(WeightKind::Nvfp4Planar), {.tensor_scale = "weight_scale_2"});
}

Obstacle read_mxfp4_bytes(const FormatReading& reading) {
  return read_planes(reading, default_format(WeightKind::Fp4Planar));
}

}  // namespace ptxgen::generator
