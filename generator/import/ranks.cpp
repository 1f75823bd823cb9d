#include "generator/import/ranks.hpp"

#include <algorithm>
#include <numeric>

#include <fmt/format.h>

#include "generator/import/name_text.hpp"

namespace ptxgen::generator {
namespace {

/// Along the axis of the cut.
std::int64_t block_of(const Layer& layer) {
  const auto axis = cut_axis(layer);
  const auto& scales = layer.format.scales;
  const std::int64_t codes = axis == &LayerShape::k ? info(layer.format.kind).k_multiple : 1;
  if (!scales || axis == &LayerShape::matrices) return codes;
  const std::int64_t block = axis == &LayerShape::k ? scales->columns : scales->rows;
  // Scales that span the whole axis are not cut: each rank has a copy.
  return block >= layer.shape.*axis ? codes : block;
}

bool is_in_mlp(const Layer& layer) {
  return layer.role == Role::Up || layer.role == Role::GateAndUp || layer.role == Role::Down;
}

/// The rows or columns that the layer has for each of its MLP's hidden values.
std::int64_t per_hidden_value(const Layer& layer) {
  return layer.role == Role::GateAndUp && layer.shape.n % 2 == 0 ? 2 : 1;
}

std::int64_t width_of(const Layer& layer) { return layer.shape.*cut_axis(layer) / per_hidden_value(layer); }

}  // namespace

std::int64_t LayerShape::* cut_axis(const Layer& layer) {
  if (layer.stack == Layer::Stack::Groups) return &LayerShape::matrices;
  if (layer.role == Role::Other) return nullptr;
  return layer.role == Role::AttentionOutput || layer.role == Role::Down ? &LayerShape::k : &LayerShape::n;
}

Ranks::Ranks(const Checkpoint& checkpoint, const Layers& layers) : checkpoint_(checkpoint) {
  for (const Layer& layer : layers) {
    if (!is_in_mlp(layer)) continue;
    std::int64_t& unit = unit_of_width_.try_emplace(width_of(layer), 1).first->second;
    unit = std::min(std::lcm(unit, block_of(layer)), model::kMaxLinearSize);
  }
}

std::vector<LayerShape> Ranks::shapes_of(const Layer& layer, std::int64_t count) const {
  const auto axis = cut_axis(layer);
  if (count == 1 || !axis) return {layer.shape};
  const std::int64_t size = layer.shape.*axis;
  const std::vector<std::int64_t> shares =
      is_in_mlp(layer) ? share_out(layer, size, unit_of_width_.at(width_of(layer)) * per_hidden_value(layer), count)
      : layer.role == Role::Logits ? share_out(layer, size, block_of(layer), count)
                                   : std::vector{share_heads(layer, size, count)};
  std::vector<LayerShape> shapes;
  for (const std::int64_t share : shares) shapes.emplace_back(layer.shape).*axis = share;
  return shapes;
}

/// The first ranks take a unit more if need be, and the last takes a ragged end.
std::vector<std::int64_t> Ranks::share_out(const Layer& layer, std::int64_t size, std::int64_t unit,
                                           std::int64_t count) const {
  const std::int64_t units = (size - 1) / unit + 1, each = units / count, more = units % count;
  if (each == 0)
    fail(layer, count, fmt::format("it is cut in steps of {}, and {} has only {} of them", unit, size, units));
  std::vector<std::int64_t> shares;
  if (more > 0) shares.push_back((each + 1) * unit);
  if (count - more > 1) shares.push_back(each * unit);
  const std::int64_t last = size - (units - each) * unit;
  if (shares.back() != last) shares.push_back(last);
  return shares;
}

/// Every rank gets as many heads. Where keys and values have fewer heads than there are ranks, it gets a copy of one.
std::int64_t Ranks::share_heads(const Layer& layer, std::int64_t size, std::int64_t count) const {
  const std::int64_t heads = checkpoint_.config().heads, key_heads = checkpoint_.config().key_value_heads;
  if (heads % count != 0) fail(layer, count, fmt::format("the model has {} attention heads", heads));
  const bool has_keys = layer.role == Role::KeyValue || layer.role == Role::QueryKeyValue;
  if (has_keys && key_heads % count != 0) {
    if (count % key_heads != 0) fail(layer, count, fmt::format("the model has {} heads of keys and values", key_heads));
    const bool is_fused = layer.role == Role::QueryKeyValue;
    const std::int64_t all = is_fused ? heads + 2 * key_heads : key_heads, own = is_fused ? heads / count + 2 : 1;
    if (size % (all * block_of(layer)) != 0)
      fail(layer, count, fmt::format("its {} heads are not of whole blocks", all));
    return size / all * own;
  }
  if (size % (count * block_of(layer)) != 0) {
    fail(layer, count,
         fmt::format("{} does not fall into equal shares that are multiples of {}", size, block_of(layer)));
  }
  return size / count;
}

void Ranks::fail(const Layer& layer, std::int64_t count, std::string_view cause) const {
  checkpoint_.fail(fmt::format("cannot share {} ({}) among {} ranks: {}; choose another --tp", shown(layer.name()),
                               layer.text(), count, cause));
}

}  // namespace ptxgen::generator
