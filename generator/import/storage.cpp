#include "generator/import/storage.hpp"

#include <algorithm>
#include <vector>

#include <fmt/format.h>

#include "generator/import/name_text.hpp"
#include "generator/import/scale_blocks.hpp"
#include "generator/text.hpp"

namespace ptxgen::generator {
namespace {

using model::Element;
using model::WeightKind;

/// Why no kernel takes the weight, or nothing if one does.
using Obstacle = std::optional<std::string>;

struct FormatReading {
  const Checkpoint& checkpoint;
  const StoredWeight& weight;
  Layer& layer;
  std::set<std::string>& notes;

  const StoredTensor& codes() const { return *weight.codes; }

  std::string no_kernel_takes(std::string_view what) const {
    const bool is_quantised = !is_plain_float(codes()) || weight.scales() || weight.stranger();
    const std::string stated = is_quantised ? checkpoint.quantization().text() : "";
    return fmt::format("no kernel takes {}{}{}", what, stated.empty() ? "" : "; the config has ", stated);
  }

  std::string no_kernel_takes_with(const StoredTensor& companion) const {
    return no_kernel_takes(fmt::format("{} weights with {}", codes().type.name, companion.text()));
  }

  [[noreturn]] void fail_scales(std::string_view cause) const {
    checkpoint.fail(
        fmt::format("the scales {} do not fit the weight {}: {}", weight.scales()->text(), codes().text(), cause));
  }
};

std::optional<Element> scale_element(const StoredTensor& scales) {
  return is_among(scales.type.name, {"F8_E8M0", "U8"}) ? Element::UE8M0 : float_element(scales);
}

/// Finds the one plane of scales of a format that has no other.
Obstacle take_scales(const FormatReading& reading) {
  const StoredWeight& weight = reading.weight;
  const StoredTensor* const scales = reading.layer.parts[0].scales = weight.scales();
  const StoredWeight::Companion* const stranger = weight.stranger();
  // ComfyUI keeps scales in tiles under the shape of plain rows, and marks its weights with this tensor.
  const bool is_marked = stranger && stranger->part == "comfy_quant";
  if (stranger && !is_marked) return reading.no_kernel_takes_with(*stranger->tensor);
  if (!scales) {
    const std::string stem{weight.stem};
    reading.checkpoint.fail_missing(fmt::format(
        "the scale tensor of {} is missing: expected {} or the like{}", reading.codes().text(),
        weight.form == StoredWeight::Form::Module ? shown(stem + ".scale") + ", " + shown(stem + ".weight_scale")
                                                  : shown(stem + "_scales"),
        reading.codes().type.name == "I8" ? ", since I8 is read as packed FP4" : ""));
  }
  const std::string sign = is_marked ? shown(stranger->tensor->name) : reading.checkpoint.quantization().sign_of_tiles;
  if (sign.empty() || std::ranges::count(scales->shape, 1) == std::ssize(scales->shape)) return std::nullopt;
  return fmt::format("{} shows that its scales may lie in tiles, a layout that no kernel takes", sign);
}

Obstacle read_fp4(const FormatReading& reading) {
  constexpr std::int64_t kBlock = 32;
  if (Obstacle obstacle = take_scales(reading)) return obstacle;
  const StoredTensor& scales = *reading.weight.scales();
  if (scale_element(scales) != Element::UE8M0) return reading.no_kernel_takes_with(scales);
  Layer& layer = reading.layer;
  layer.format = model::default_format(WeightKind::Fp4Planar);
  layer.shape.k *= 2 / reading.codes().type.block_values;
  if (layer.shape.k % kBlock != 0 || !has_blocks_of(scales, layer.shape, {1, kBlock})) {
    reading.fail_scales("FP4 has one for every 32 values of a row");
  }
  return std::nullopt;
}

Obstacle read_fp8(const FormatReading& reading) {
  if (Obstacle obstacle = take_scales(reading)) return obstacle;
  const StoredTensor& scales = *reading.weight.scales();
  const Quantization& quantization = reading.checkpoint.quantization();
  const std::optional<Element> element = scale_element(scales);
  if (!element || !model::is_valid({WeightKind::BlockFp8, model::ScalePlane{*element}})) {
    return reading.no_kernel_takes_with(scales);
  }
  const std::optional<ScaleBlock> block = find_block(scales, reading.layer.shape, quantization);
  if (!block && !quantization.blocks.empty()) {
    const ScaleBlock stated = *quantization.blocks.begin();
    reading.fail_scales(fmt::format("config.json gives blocks of {} x {}", stated[0], stated[1]));
  }
  if (!block) {
    return fmt::format(
        "nothing settles the block of its scales, {}; if they are of equal blocks, state "
        "\"weight_block_size\" in config.json",
        scales.text());
  }
  const auto [rows, columns] = *block;
  const LayerShape& shape = reading.layer.shape;
  const auto is_ragged = [](std::int64_t size, std::int64_t side) { return size > side && size % side != 0; };
  if (quantization.blocks.empty() && (is_ragged(shape.n, rows) || is_ragged(shape.k, columns))) {
    reading.notes.insert(
        fmt::format("no config gives \"weight_block_size\", and a ragged edge hides it; {} x {} is "
                    "the power of two that fits",
                    rows, columns));
  }
  reading.layer.format = {WeightKind::BlockFp8, model::ScalePlane{*element, rows, columns}};
  return std::nullopt;
}

/// Plain floats and GGUF's blocks, which are formats under their types' names.
Obstacle read_single_tensor(const FormatReading& reading) {
  const StoredTensor& codes = reading.codes();
  const StoredTensor* const scales = reading.weight.scales();
  const std::optional<WeightKind> kind = model::find_weight_kind(lower_case(codes.type.name));
  if (!kind) {
    if (!codes.type.is_known()) return fmt::format("{} is unknown to this release of ptxgen", codes.type.name);
    return scales ? reading.no_kernel_takes_with(*scales) : reading.no_kernel_takes(codes.type.name + " weights");
  }
  if (reading.checkpoint.is_in_gguf()) {
    if (scales) reading.notes.insert(fmt::format("no kernel applies the scale {}; your engine must", scales->text()));
  } else if (const auto* const stranger = reading.weight.stranger(); scales || stranger) {
    return reading.no_kernel_takes_with(scales ? *scales : *stranger->tensor);
  }
  if (reading.layer.shape.k % codes.type.block_values != 0) {
    return "the metadata gives it this shape, whose rows fill no whole blocks";
  }
  reading.layer.format = model::default_format(*kind);
  return std::nullopt;
}

/// One way to store a weight in safetensors. What is left empty may be anything.
struct Storage {
  std::string_view name;
  std::string_view codes_ending;
  std::string_view codes_type;
  std::vector<std::string_view> scale_types;
  std::string_view companion;
  std::string_view quant_method;
  Obstacle (*read)(const FormatReading&) = nullptr;  ///< Null while no kernel takes it.

  bool fits(const StoredWeight& weight, const Quantization& quantization) const {
    const StoredTensor* const scales = weight.scales();
    return weight.codes->name.ends_with(codes_ending) && is_among(codes_type, {"", weight.codes->type.name}) &&
           (scale_types.empty() || (scales && std::ranges::count(scale_types, scales->type.name) != 0)) &&
           (companion.empty() || weight.find(companion)) &&
           (quant_method.empty() || quantization.has("quant_method", std::string{quant_method}));
  }
};

/// The first row that fits holds.
const std::vector<Storage> kStorages{
    {.name = "bitsandbytes' 4-bit", .companion = "weight.absmax"},
    {.name = "bitsandbytes' 8-bit", .codes_type = "I8", .companion = "SCB"},
    {.name = "MLX", .codes_ending = "weight", .codes_type = "U32", .companion = "scales"},
    {.name = "AWQ", .codes_ending = "qweight", .quant_method = "awq"},
    {.name = "GPTQ", .codes_ending = "qweight", .quant_method = "gptq"},
    {.name = "GPTQ", .codes_ending = "qweight", .companion = "g_idx"},
    {.name = "AWQ or GPTQ", .codes_ending = "qweight", .codes_type = "I32", .companion = "qzeros"},
    {.name = "compressed-tensors' packed integer", .codes_ending = "weight_packed", .codes_type = "I32"},
    {.name = "compressed-tensors' NVFP4", .codes_type = "U8", .companion = "weight_global_scale"},
    {.name = "ModelOpt's NVFP4", .codes_type = "U8", .companion = "weight_scale_2"},
    {.name = "MXFP4", .codes_ending = "blocks", .codes_type = "U8", .read = read_fp4},
    {.name = "MXFP4", .codes_type = "F4", .read = read_fp4},
    {.name = "U8-packed MXFP4", .codes_type = "U8", .scale_types = {"U8", "F8_E8M0"}},
    {.name = "int8", .codes_type = "I8", .scale_types = {"F32", "BF16", "F16"}},
    {.name = "MXFP4", .codes_ending = "weight", .codes_type = "I8", .scale_types = {"U8", "F8_E8M0"}, .read = read_fp4},
    {.name = "FP8", .codes_type = "F8_E4M3", .read = read_fp8},
};

/// With nothing beside them and no other method stated, I8 codes are FP4 whose scales were lost.
bool lacks_fp4_scales(const StoredWeight& weight, const Quantization& quantization) {
  return weight.codes->type.name == "I8" && weight.form == StoredWeight::Form::Module && !weight.scales() &&
         !weight.stranger() && (quantization.traits.empty() || quantization.has("quant_method", "fp8"));
}

}  // namespace

Obstacle read_format(const Checkpoint& checkpoint, const StoredWeight& weight, Layer& layer,
                     std::set<std::string>& notes) {
  const FormatReading reading{checkpoint, weight, layer, notes};
  const Quantization& quantization = checkpoint.quantization();
  const bool is_packed = weight.form == StoredWeight::Form::Packed;
  if (checkpoint.is_in_gguf() && !is_packed) return read_single_tensor(reading);
  const auto storage = std::ranges::find_if(kStorages, [&](const auto& row) { return row.fits(weight, quantization); });
  if (storage != kStorages.end()) {
    if (storage->read && !is_packed) return storage->read(reading);
    return reading.no_kernel_takes(fmt::format("{} weights{}", storage->name, storage->read ? " stored so" : ""));
  }
  if (is_packed) return reading.no_kernel_takes(fmt::format("weights packed in {}", weight.codes->type.name));
  return lacks_fp4_scales(weight, quantization) ? read_fp4(reading) : read_single_tensor(reading);
}

std::optional<Element> float_element(const StoredTensor& tensor) {
  const auto element = model::find_element(lower_case(tensor.type.name));
  return element && is_linear_float(*element) ? element : std::nullopt;
}

}  // namespace ptxgen::generator
