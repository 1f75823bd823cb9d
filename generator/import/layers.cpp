#include "generator/import/layers.hpp"

#include <algorithm>
#include <map>
#include <utility>
#include <variant>

#include <fmt/format.h>

#include "generator/import/name_text.hpp"
#include "generator/import/weight_reader.hpp"

namespace ptxgen::generator {
namespace {

/// Experts come in the order of their numbers, as the tensors do.
void add_expert(const Checkpoint& checkpoint, Layer& stack, Layer expert, const ExpertName& name) {
  if (name.number != std::ssize(stack.parts)) {
    checkpoint.fail_missing(fmt::format("expert {} of {} is missing, or of a type that no kernel takes",
                                        stack.parts.size(), shown(name.stack())));
  }
  expert.stack = Layer::Stack::Experts;
  if (stack.parts.empty()) {
    stack = std::move(expert);
    return;
  }
  expert.shape.matrices = stack.shape.matrices;
  if (!expert.is_like(stack) || expert.has_bias() != stack.has_bias()) {
    checkpoint.fail(
        fmt::format("the experts {} and {} differ in shape, type, scales or bias, so they cannot be stacked",
                    stack.parts[0].codes->text(), expert.parts[0].codes->text()));
  }
  stack.parts.push_back(expert.parts[0]);
  ++stack.shape.matrices;
}

/// Missing last experts leave no gap in the numbers, so only the config or the MLP's other projections show them.
void check_expert_counts(const Checkpoint& checkpoint, const Layers& layers) {
  const auto fail = [&](const Layer& stack, std::string_view witness, std::int64_t count) {
    checkpoint.fail_missing(
        fmt::format("{} has only {} experts, but {} {}", stack.shown_name(), stack.shape.matrices, witness, count));
  };
  const Layer* previous = nullptr;
  for (const Layer& layer : layers) {
    if (layer.stack != Layer::Stack::Experts) continue;
    // One tensor of an unknown role may stack another set of experts than the router's.
    if (layer.role == Role::Other && !expert_name(layer.name())) continue;
    const std::int64_t stated = checkpoint.config().experts;
    if (layer.shape.matrices < stated && !is_in_draft_layer(layer.name())) {
      fail(layer, checkpoint.is_in_gguf() ? "the metadata gives" : "config.json gives", stated);
    }
    if (previous && previous->shape.matrices != layer.shape.matrices &&
        mlp_of(previous->name()) == mlp_of(layer.name())) {
      const bool has_fewer = layer.shape.matrices < previous->shape.matrices;
      const Layer& fuller = has_fewer ? *previous : layer;
      fail(has_fewer ? layer : *previous, fuller.shown_name() + " has", fuller.shape.matrices);
    }
    previous = &layer;
  }
}

}  // namespace

bool Layer::is_like(const Layer& other) const {
  return format == other.format && shape == other.shape && stack == other.stack;
}

std::string Layer::shown_name() const {
  const auto expert = parts.size() > 1 ? expert_name(name()) : std::nullopt;
  return shown(expert ? expert->stack() : name());
}

std::string Layer::text() const {
  std::string matrix = model::WeightGeometry{format, shape.n, shape.k}.text();
  if (stack == Stack::None) return matrix;
  return fmt::format("{} {} of {}", shape.matrices, stack == Stack::Experts ? "experts" : "groups", matrix);
}

Layers find_layers(const Checkpoint& checkpoint, const SkipTensor& skip) {
  const WeightReader reader{checkpoint};
  Layers layers;
  std::map<std::pair<std::string_view, std::string_view>, Layer*> stacks;
  std::vector<const StoredTensor*> used;
  for (const StoredTensor& tensor : checkpoint.tensors()) {
    auto reading = reader.read(tensor);
    Layer* const layer = std::get_if<Layer>(&reading);
    if (!layer) continue;
    for (const StoredTensor* part : {&tensor, layer->parts[0].scales, layer->parts[0].bias}) {
      if (part) used.push_back(part);
    }
    if (const auto expert = layer->stack == Layer::Stack::None ? expert_name(tensor.name) : std::nullopt) {
      Layer*& stack = stacks[{expert->before, expert->after}];
      if (!stack) stack = &layers.emplace_back();
      add_expert(checkpoint, *stack, std::move(*layer), *expert);
    } else {
      layers.push_back(std::move(*layer));
    }
  }
  check_expert_counts(checkpoint, layers);
  if (!skip) return layers;

  std::ranges::sort(used);
  for (const StoredTensor& tensor : checkpoint.tensors()) {
    if (!std::ranges::binary_search(used, &tensor)) skip(tensor, std::get<std::string>(reader.read(tensor)));
  }
  return layers;
}

const Layer* find_gate(const Layers& layers, const Layer& up) {
  const auto name = gate_name(up.name());
  if (!name) return nullptr;
  const auto gate = std::ranges::lower_bound(layers, *name, natural_less, &Layer::name);
  if (gate == layers.end() || gate->name() != *name) return nullptr;
  const bool is_twin = gate->is_like(up) && gate->parts.size() == up.parts.size();
  return is_twin && !gate->has_bias() && !up.has_bias() ? &*gate : nullptr;
}

}  // namespace ptxgen::generator
