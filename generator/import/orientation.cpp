#include "generator/import/orientation.hpp"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "generator/import/name_text.hpp"

namespace ptxgen::generator {
namespace {

enum class Orientation : std::uint8_t { Unknown, Upright, Transposed };

/// The experts of one MLP, or the plain matrices of one layer of the model. They all lie the same way.
using Family = std::vector<Layer*>;

bool holds_experts(const Layer& layer) { return layer.stack == Layer::Stack::Experts; }

Orientation upright_if(bool condition) { return condition ? Orientation::Upright : Orientation::Transposed; }

/// An MLP's up projections take the hidden size, and its down projection gives it.
Orientation orientation_by_sizes(const Checkpoint& checkpoint, const Layer& layer) {
  const auto hidden = layer.tower->hidden_sizes.in(), widths = layer.tower->mlp_widths.in();
  const bool takes_hidden = hidden.contains(layer.shape.k);
  if (takes_hidden == hidden.contains(layer.shape.n)) return Orientation::Unknown;
  const std::int64_t other = takes_hidden ? layer.shape.n : layer.shape.k;
  const bool is_width = widths.contains(other), is_two_widths = other % 2 == 0 && widths.contains(other / 2);
  if (!is_in_mlp(layer.role)) {
    return holds_experts(layer) && is_two_widths && !is_width ? upright_if(takes_hidden) : Orientation::Unknown;
  }
  const bool is_down = layer.role == Role::Down;
  if (takes_hidden != is_down) return Orientation::Upright;
  if (holds_experts(layer)) return Orientation::Transposed;
  // A projector between two towers has an MLP's names, and other sizes.
  const bool fits = (is_width || (is_two_widths && !is_down)) && !checkpoint.config().is_hidden_size(other);
  return fits ? Orientation::Transposed : Orientation::Unknown;
}

Orientation orientation_of(const Checkpoint& checkpoint, const Layer& layer) {
  const Layer::Part& part = layer.parts[0];
  if (part.bias && layer.shape.n != layer.shape.k) {
    const auto values = static_cast<std::int64_t>(part.bias->bytes) / part.bias->type.block_bytes;
    return upright_if(values * std::ssize(layer.parts) == layer.shape.matrices * layer.shape.n);
  }
  // ggml has one convention, and scales that are each for a part of one row were found along k.
  const bool has_row_scales = layer.format.scales && info(layer.format.kind).scale_key != model::ScaleKey::Block;
  if (checkpoint.is_in_gguf() || has_row_scales) return Orientation::Upright;
  return orientation_by_sizes(checkpoint, layer);
}

/// Whether the first holds a gate and an up projection for the second.
bool feeds(const LayerShape& fused, const LayerShape& down) { return fused.n == 2 * down.k && fused.k == down.n; }

LayerShape transposed(const LayerShape& shape) { return {shape.matrices, shape.k, shape.n}; }

/// Two stacks, of which one is twice the other, settle their orientation and their roles with no config.
Orientation orientation_of_pair(const Family& family) {
  if (family.size() != 2 || !holds_experts(*family[0])) return Orientation::Unknown;
  for (const auto& [fused, down] : {std::pair{family[0], family[1]}, std::pair{family[1], family[0]}}) {
    if (feeds(transposed(fused->shape), transposed(down->shape))) return Orientation::Transposed;
    if (!feeds(fused->shape, down->shape)) continue;
    fused->role = Role::GateAndUp;
    down->role = Role::Down;
    return Orientation::Upright;
  }
  return Orientation::Unknown;
}

/// False if nothing shows whether the experts share an input, or have one each.
bool settle_role(Layer& experts) {
  if (experts.role != Role::Other) return true;
  const auto hidden = experts.tower->hidden_sizes.in();
  const bool takes_hidden = hidden.contains(experts.shape.k);
  if (takes_hidden == hidden.contains(experts.shape.n)) return false;
  experts.role = takes_hidden ? Role::Up : Role::Down;
  return true;
}

void judge(const Checkpoint& checkpoint, const Family& family, std::map<const Layer*, std::string>& reasons) {
  std::vector<Orientation> found;
  for (const Layer* layer : family) found.push_back(orientation_of(checkpoint, *layer));
  if (const Orientation shared = orientation_of_pair(family); shared != Orientation::Unknown)
    std::ranges::replace(found, Orientation::Unknown, shared);
  const auto witness = std::ranges::find(found, Orientation::Transposed);
  const bool any_is_upright = std::ranges::count(found, Orientation::Upright) != 0;

  for (std::size_t i = 0; i < family.size(); ++i) {
    Layer& layer = *family[i];
    if (found[i] == Orientation::Transposed) {
      reasons[&layer] = "it looks transposed, as [k, n]; a kernel needs [n, k], with a row for each output";
    } else if (found[i] == Orientation::Unknown && witness != found.end()) {
      reasons[&layer] = fmt::format("it may be transposed, as {} is", family[witness - found.begin()]->shown_name());
    } else if (layer.is_bare && holds_experts(layer) && !any_is_upright) {
      reasons[&layer] = "a bare stack of experts, and no size in the config shows whether it is transposed";
    } else if (holds_experts(layer) && !settle_role(layer)) {
      reasons[&layer] = "neither its name nor the config's hidden_size shows whether these experts lead up or down";
    }
  }
}

}  // namespace

void settle_orientation(const Checkpoint& checkpoint, Survey& survey) {
  std::map<std::pair<bool, std::string_view>, Family> families;
  for (Layer& layer : survey.layers) {
    families[{holds_experts(layer), holds_experts(layer) ? mlp_of(layer.name()) : block_name(layer.name())}].push_back(
        &layer);
  }
  std::map<const Layer*, std::string> reasons;
  for (const auto& [name, family] : families) judge(checkpoint, family, reasons);

  Layers kept;
  for (Layer& layer : survey.layers) {
    const auto reason = reasons.find(&layer);
    if (reason == reasons.end()) {
      kept.push_back(std::move(layer));
      continue;
    }
    for (const Layer::Part& part : layer.parts) {
      survey.left_out.push_back({part.codes, {Omission::Kind::Unserved, reason->second}});
    }
  }
  survey.layers = std::move(kept);
}

}  // namespace ptxgen::generator
