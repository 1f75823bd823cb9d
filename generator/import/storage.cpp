#include "generator/import/storage.hpp"

#include <algorithm>
#include <vector>

#include <fmt/format.h>

#include "generator/import/name_text.hpp"
#include "generator/import/planes.hpp"
#include "generator/import/quantisers.hpp"
#include "generator/import/scale_blocks.hpp"
#include "generator/text.hpp"

namespace ptxgen::generator {
namespace {

using model::Element;
using model::WeightKind;

Obstacle read_fp4(const FormatReading& reading) {
  constexpr std::int64_t kBlock = 32;
  if (Obstacle obstacle = reading.take_scales()) return obstacle;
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
  if (Obstacle obstacle = reading.take_scales()) return obstacle;
  const StoredTensor& scales = *reading.weight.scales();
  const Quantization& quantization = reading.quantization();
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
  const StoredTensor* const of_x = reading.weight.find("input_scale");
  reading.layer.has_static_input = of_x && has_one_value(*of_x);
  return std::nullopt;
}

/// GGUF's E4M3 may have no scales at all.
Obstacle read_gguf_fp8(const FormatReading& reading) {
  if (reading.weight.scales() || reading.weight.stranger()) return read_fp8(reading);
  if (reading.layer.stack != Layer::Stack::None)
    return reading.no_kernel_takes("a stack of F8_E4M3 weights with no scales");
  reading.layer.format = model::default_format(WeightKind::Fp8);
  reading.notes.emplace("F8_E4M3 weights with no scale are fp8; their own factor in its alpha is 1");
  return std::nullopt;
}

/// llama.cpp multiplies a product by the tensor X.scale, whatever the weight's type.
Obstacle take_gguf_scale(const FormatReading& reading, const StoredTensor& scale) {
  model::WeightFormat& format = reading.layer.format;
  if (info(format.kind).optional_plane == model::PlaneRole::TensorScale) {
    format.has_optional_plane = true;
    return take_plane(reading, format.planes().back(), scale);
  }
  reading.notes.insert(fmt::format("no kernel applies the scale {}; your engine must", scale.text()));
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
  if (const auto* const stranger = reading.weight.stranger();
      !reading.checkpoint.is_in_gguf() && (scales || stranger)) {
    return reading.no_kernel_takes_with(scales ? *scales : *stranger->tensor);
  }
  if (reading.layer.shape.k % codes.type.block_values != 0) {
    return "the metadata gives it this shape, whose rows fill no whole blocks";
  }
  reading.layer.format = model::default_format(*kind);
  return scales ? take_gguf_scale(reading, *scales) : std::nullopt;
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
  std::string_view packed_as;  ///< The one name under which `read` knows codes that are in a packed form.
  std::string_view why_not;    ///< If there is more to say than its name.

  bool fits(const StoredWeight& weight, const Quantization& quantization) const {
    const StoredTensor* const scales = weight.scales();
    return weight.codes->name.ends_with(codes_ending) && is_among(codes_type, {"", weight.codes->type.name}) &&
           (scale_types.empty() || (scales && std::ranges::count(scale_types, scales->type.name) != 0)) &&
           (companion.empty() || weight.find(companion)) && (quant_method.empty() || quantization.is_by(quant_method));
  }
};

constexpr std::string_view kUnstated = " unless a config gives quant_method awq or gptq";

/// The first row that fits holds.
// clang-format off
const std::vector<Storage> kStorages{
    {.name = "bitsandbytes' 4-bit", .companion = "weight.absmax"},
    {.name = "bitsandbytes' 8-bit", .codes_type = "I8", .companion = "SCB"},
    {.name = "MLX", .codes_ending = "weight", .codes_type = "U32", .companion = "scales"},
    {.name = "AWQ", .codes_type = "I32", .quant_method = "awq", .read = read_awq, .packed_as = "qweight"},
    {.name = "GPTQ", .codes_type = "I32", .quant_method = "gptq", .read = read_gptq, .packed_as = "qweight"},
    {.name = "GPTQ", .codes_ending = "qweight", .codes_type = "I32", .companion = "g_idx", .why_not = kUnstated},
    {.name = "AWQ or GPTQ", .codes_ending = "qweight", .codes_type = "I32", .companion = "qzeros",
     .why_not = kUnstated},
    {.name = "compressed-tensors' packed integer", .codes_ending = "weight_packed", .codes_type = "I32",
     .read = read_packed_integers, .packed_as = "weight_packed"},
    {.name = "compressed-tensors' NVFP4", .codes_type = "U8", .companion = "weight_global_scale",
     .read = read_compressed_nvfp4, .packed_as = "weight_packed"},
    {.name = "ModelOpt's NVFP4", .codes_type = "U8", .companion = "weight_scale_2", .read = read_modelopt_nvfp4},
    {.name = "MXFP4", .codes_ending = "blocks", .codes_type = "U8", .read = read_fp4},
    {.name = "MXFP4", .codes_type = "F4", .read = read_fp4},
    {.name = "U8-packed MXFP4", .codes_type = "U8", .scale_types = {"U8", "F8_E8M0"}, .read = read_mxfp4_bytes,
     .packed_as = "weight_packed"},
    {.name = "int8", .codes_type = "I8", .scale_types = {"F32", "BF16", "F16"}, .quant_method = "compressed-tensors",
     .read = read_int8},
    {.name = "int8", .codes_type = "I8", .scale_types = {"F32", "BF16", "F16"},
     .why_not = " other than those of compressed-tensors"},
    {.name = "MXFP4", .codes_ending = "weight", .codes_type = "I8", .scale_types = {"U8", "F8_E8M0"}, .read = read_fp4},
    {.name = "FP8", .codes_type = "F8_E4M3", .read = read_fp8},
};
// clang-format on

/// With nothing beside them and no other method stated, I8 codes are FP4 whose scales were lost.
bool lacks_fp4_scales(const StoredWeight& weight, const Quantization& quantization) {
  return weight.codes->type.name == "I8" && weight.form == StoredWeight::Form::Module && !weight.scales() &&
         !weight.stranger() && (quantization.traits.empty() || quantization.has("quant_method", "fp8"));
}

}  // namespace

Obstacle read_format(const Checkpoint& checkpoint, const StoredWeight& weight, Layer& layer,
                     std::set<std::string>& notes) {
  FormatReading reading{checkpoint, weight, layer, notes, weight.codes->type.name};
  const Quantization& quantization = checkpoint.quantization();
  const bool is_packed = weight.form == StoredWeight::Form::Packed;
  if (checkpoint.is_in_gguf() && !is_packed)
    return weight.codes->type.name == "F8_E4M3" ? read_gguf_fp8(reading) : read_single_tensor(reading);
  const auto storage = std::ranges::find_if(kStorages, [&](const auto& row) { return row.fits(weight, quantization); });
  if (storage != kStorages.end()) {
    reading.storage = storage->name;
    if (!storage->read) return reading.no_kernel_takes(fmt::format("{} weights{}", storage->name, storage->why_not));
    const bool is_understood =
        !is_packed || (!storage->packed_as.empty() && last_word(weight.codes->name) == storage->packed_as);
    return is_understood && layer.shape.n > 0 ? storage->read(reading) : reading.no_kernel_takes_these("stored so");
  }
  if (is_packed) return reading.no_kernel_takes(fmt::format("weights packed in {}", weight.codes->type.name));
  return lacks_fp4_scales(weight, quantization) ? read_fp4(reading) : read_single_tensor(reading);
}

}  // namespace ptxgen::generator
