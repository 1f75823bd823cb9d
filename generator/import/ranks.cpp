#include "generator/import/ranks.hpp"

#include <algorithm>
#include <numeric>
#include <set>
#include <string>

#include <fmt/format.h>

#include "generator/import/heads.hpp"
#include "generator/import/name_text.hpp"

namespace ptxgen::generator {
namespace {

/// Along the axis of the cut.
std::int64_t block_of(const Layer& layer) {
  const auto axis = cut_axis(layer);
  if (axis == &LayerShape::matrices) return 1;
  const model::WeightInfo& format = info(layer.format.kind);
  std::int64_t block = axis == &LayerShape::k ? format.k_multiple : format.n_multiple;
  for (const model::Plane& plane : layer.format.planes()) {
    const std::int64_t side = axis == &LayerShape::k ? plane.columns : plane.rows;
    // Scales that span the whole axis are not cut: each rank has a copy. A word of zeros has one for each of its rows.
    const bool is_packed = plane.role == model::PlaneRole::Zeros && axis == &LayerShape::n;
    if (side < layer.shape.*axis || is_packed) block = std::lcm(block, side);
  }
  return block;
}

bool is_cut_by_heads(const Layer& layer) {
  return layer.stack == Layer::Stack::Groups ||
         (cut_axis(layer) && !is_in_mlp(layer.role) && layer.role != Role::Logits);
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
    if (!is_in_mlp(layer.role)) continue;
    std::int64_t& unit = unit_of_width_.try_emplace(width_of(layer), 1).first->second;
    unit = std::min(std::lcm(unit, block_of(layer)), model::kMaxLinearSize);
  }
}

std::vector<LayerShape> Ranks::shapes_of(const Layer& layer, std::int64_t count) const {
  const auto axis = cut_axis(layer);
  if (count == 1 || !axis) return {layer.shape};
  const std::int64_t size = layer.shape.*axis;
  std::vector<std::int64_t> shares;
  if (is_cut_by_heads(layer)) {
    shares = {share_heads(layer, count).value_or(size)};
  } else if (layer.role == Role::Logits) {
    shares = share_out(layer, size, block_of(layer), count);
  } else {
    shares = share_out(layer, size, unit_of_width_.at(width_of(layer)) * per_hidden_value(layer), count);
  }
  std::vector<LayerShape> shapes;
  for (const std::int64_t share : shares) shapes.emplace_back(layer.shape).*axis = share;
  return shapes;
}

bool Ranks::is_left_whole(const Layer& layer, std::int64_t count) const {
  return !cut_axis(layer) || (is_cut_by_heads(layer) && !share_heads(layer, count));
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

/// Nothing unless every way in which the config's heads fit the layer gives the same share.
std::optional<std::int64_t> Ranks::share_heads(const Layer& layer, std::int64_t count) const {
  std::set<std::int64_t> shares;
  std::string obstacle;
  for (const HeadLayout& layout : head_layouts(layer, layer.shape.*cut_axis(layer))) {
    const HeadShare share = share_of(layout, count, block_of(layer));
    if (share.obstacle.empty()) {
      shares.insert(share.size);
    } else {
      obstacle = share.obstacle;
    }
  }
  if (shares.empty() && !obstacle.empty()) fail(layer, count, obstacle);
  return shares.size() == 1 && obstacle.empty() ? std::optional{*shares.begin()} : std::nullopt;
}

void Ranks::fail(const Layer& layer, std::int64_t count, std::string_view cause) const {
  checkpoint_.fail(fmt::format("cannot share {} ({}) among {} ranks: {}; choose another --tp", shown(layer.name()),
                               layer.text(), count, cause));
}

}  // namespace ptxgen::generator
