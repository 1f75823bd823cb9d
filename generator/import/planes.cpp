#include "generator/import/planes.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include <fmt/format.h>

#include "generator/import/model_file.hpp"
#include "generator/import/name_text.hpp"
#include "generator/import/scale_blocks.hpp"
#include "generator/text.hpp"

namespace ptxgen::generator {
namespace {

using model::Element;
using model::Plane;
using model::PlaneRole;

bool holds(const StoredTensor& tensor, Element element) {
  if (element == Element::UE8M0) return scale_element(tensor) == element;
  if (element == Element::E4M3) return tensor.type.name == "F8_E4M3";
  return lower_case(tensor.type.name) == info(element).name;
}

/// Whether it has `count` integers, each of which is `expected(index)`.
bool holds_integers(const Checkpoint& checkpoint, const StoredTensor& tensor, std::int64_t count,
                    const auto& expected) {
  const std::int64_t width = tensor.type.block_bytes;
  if (!is_among(tensor.type.name, {"I32", "I64"}) || tensor.shape != std::vector{count}) return false;
  const ModelFile file{checkpoint.files()[tensor.file]};
  constexpr std::int64_t kAtOnce = 4096;
  Bytes bytes;
  for (std::int64_t i = 0; i < count; ++i) {
    if (i % kAtOnce == 0) {
      bytes.resize(std::min(kAtOnce, count - i) * width);
      file.read_at(tensor.offset + i * width, bytes);
    }
    const std::uint8_t* const at = &bytes[i % kAtOnce * width];
    if ((width == 4 ? load<std::int32_t>(at) : load<std::int64_t>(at)) != expected(i)) return false;
  }
  return true;
}

/// The inverse of `Plane::shape`, since no block of codes is ragged.
LayerShape shape_of_weights(const Plane& codes, LayerShape stored) {
  const std::int64_t values = stored.k * info(codes.element).block_values;
  const auto [down, across] =
      codes.major == model::Major::N ? std::pair{stored.n, values} : std::pair{values, stored.n};
  return {stored.matrices, down * codes.rows, across * codes.columns};
}

std::string misfit(const FormatReading& reading, const StoredTensor& tensor) {
  const Layer& layer = reading.layer;
  return reading.no_kernel_takes_these(
      fmt::format("with {}, which does not fit {}", tensor.text(),
                  model::WeightGeometry{layer.format, layer.shape.n, layer.shape.k}.text()));
}

/// The count of scales does not settle it: 192 columns have two, both in groups of 96 and in ragged ones of 128.
Obstacle read_group(const FormatReading& reading) {
  Layer& layer = reading.layer;
  const StoredTensor& scales = *layer.parts[0].scales;
  std::set<std::int64_t> stated = reading.quantization().groups, fitting;
  if (stated.empty()) stated = {model::kWholeAxis};
  for (const std::int64_t group : stated) {
    layer.format.scales->columns = group < layer.shape.k ? group : model::kWholeAxis;
    if (has_shape_of(scales, layer.shape, *layer.format.plane(PlaneRole::Scales)))
      fitting.insert(layer.format.scales->columns);
  }
  if (fitting.empty() && !reading.quantization().groups.empty()) return misfit(reading, scales);
  if (fitting.size() != 1) {
    return fmt::format("no \"group_size\" in a config settles the groups of these {} weights, whose scales are {}",
                       reading.storage, scales.text());
  }
  const std::int64_t group = layer.format.scales->columns = *fitting.begin();
  if (model::is_valid(layer.format) && layer.shape.k % layer.format.k_multiple() == 0) return std::nullopt;
  return reading.no_kernel_takes_these(
      fmt::format("in groups of {}; a group is all {} columns, or a multiple of {} that divides them", group,
                  layer.shape.k, model::kGroupMultiple));
}

/// A kernel takes column i to be in group i / group.
Obstacle check_order(const FormatReading& reading, const StoredTensor* groups) {
  const Quantization& config = reading.quantization();
  const std::int64_t group = reading.layer.format.scales->columns;
  if (groups) {
    const auto group_of = [&](std::int64_t column) { return column / group; };
    if (holds_integers(reading.checkpoint, *groups, reading.layer.shape.k, group_of)) return std::nullopt;
    return reading.no_kernel_takes_these(fmt::format("whose groups are not in order, as {} shows", groups->text()));
  }
  const bool is_shuffled = (config.has("desc_act", "true") && !config.has("static_groups", "true")) ||
                           config.has("actorder", "group") || config.has("actorder", "dynamic") ||
                           config.has("actorder", "true");
  if (!is_shuffled || group == model::kWholeAxis) return std::nullopt;
  return reading.no_kernel_takes_these("whose groups may not be in order, and no g_idx shows that they are");
}

}  // namespace

Obstacle take_plane(const FormatReading& reading, const Plane& plane, const StoredTensor& tensor) {
  Layer& layer = reading.layer;
  if (!holds(tensor, plane.element)) return misfit(reading, tensor);
  if (!has_shape_of(tensor, layer.shape, plane)) {
    if (plane.role != PlaneRole::TensorScale || !has_one_value(tensor)) return misfit(reading, tensor);
    reading.notes.emplace("where a stack has one tensor scale, give its kernel a copy for each matrix");
  }
  layer.parts[0].*Layer::Part::member_for(plane.role) = &tensor;
  return std::nullopt;
}

Obstacle read_planes(const FormatReading& reading, model::WeightFormat format, const PlaneNames& names) {
  const auto find = [&](std::string_view name) { return name.empty() ? nullptr : reading.weight.find(name); };
  const auto name_of = [&](PlaneRole role) { return role == PlaneRole::Zeros ? names.zeros : names.tensor_scale; };
  const model::WeightInfo& row = info(format.kind);
  Layer& layer = reading.layer;
  if (Obstacle obstacle = reading.take_scales(std::array{names.zeros, names.tensor_scale, names.groups_of_columns}))
    return obstacle;

  const StoredTensor& scales = *layer.parts[0].scales;
  const auto element = std::ranges::find_if(row.scale_elements, [&](Element one) { return holds(scales, one); });
  if (element != row.scale_elements.end()) format.scales->element = *element;
  format.has_optional_plane = row.optional_plane && find(name_of(*row.optional_plane));
  layer.format = format;
  layer.shape = shape_of_weights(row.planes.front(), layer.shape);
  if (layer.shape.k % row.k_multiple != 0 || layer.shape.n % row.n_multiple != 0) {
    return reading.no_kernel_takes_these(fmt::format("of [{}, {}]; n must be a multiple of {}, and k of {}",
                                                     layer.shape.n, layer.shape.k, row.n_multiple, row.k_multiple));
  }
  if (const StoredTensor* const sizes = find(names.shape)) {
    const auto size = [&](std::int64_t axis) { return axis == 0 ? layer.shape.n : layer.shape.k; };
    if (!holds_integers(reading.checkpoint, *sizes, 2, size)) {
      return reading.no_kernel_takes_these(fmt::format("of another width, or with padding: {} does not hold [{}, {}]",
                                                       shown(sizes->name), layer.shape.n, layer.shape.k));
    }
  }
  if (Obstacle obstacle = row.scale_key == model::ScaleKey::Group ? read_group(reading) : std::nullopt) return obstacle;

  for (const Plane& plane : layer.format.planes()) {
    if (plane.role == PlaneRole::Codes) continue;
    const StoredTensor* const tensor = plane.role == PlaneRole::Scales ? &scales : find(name_of(plane.role));
    if (!tensor) {
      reading.checkpoint.fail_missing(fmt::format("the tensor {} of {} is missing",
                                                  shown(fmt::format("{}.{}", reading.weight.stem, name_of(plane.role))),
                                                  reading.codes().text()));
    }
    if (Obstacle obstacle = take_plane(reading, plane, *tensor)) return obstacle;
  }
  return names.groups_of_columns.empty() ? std::nullopt : check_order(reading, find(names.groups_of_columns));
}

}  // namespace ptxgen::generator
