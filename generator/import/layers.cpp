#include "generator/import/layers.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <utility>
#include <variant>

#include <fmt/format.h>

#include "generator/import/name_text.hpp"
#include "generator/import/orientation.hpp"
#include "generator/import/weight_reader.hpp"

namespace ptxgen::generator {
namespace {

/// Experts come in the order of their numbers, as the tensors do.
void add_expert(const Checkpoint& checkpoint, Layer& stack, Layer expert, const ExpertName& name) {
  if (name.number != std::ssize(stack.parts)) {
    checkpoint.fail_missing(fmt::format("expert {} of {} is missing", stack.parts.size(), shown(name.stack())));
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
    const std::int64_t stated = layer.tower->experts.settled(layer.number());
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

using StackName = std::pair<std::string_view, std::string_view>;

/// Joins the layers that are one expert each. A kernel needs them all, so one that is left out takes the others with
/// it.
void stack_experts(const Checkpoint& checkpoint, Layers single, Survey& survey) {
  std::map<StackName, LeftOut> lacking;
  for (const LeftOut& left : survey.left_out) {
    if (const auto expert = expert_name(left.codes->name)) lacking.try_emplace({expert->before, expert->after}, left);
  }
  std::map<StackName, Layer*> stacks;
  for (; !single.empty(); single.pop_front()) {
    Layer& layer = single.front();
    const auto expert = layer.stack == Layer::Stack::None ? expert_name(layer.name()) : std::nullopt;
    if (!expert) {
      survey.layers.push_back(std::move(layer));
    } else if (const auto odd = lacking.find({expert->before, expert->after}); odd != lacking.end()) {
      const std::string reason = fmt::format("its stack lacks {}", shown(odd->second.codes->name));
      survey.left_out.push_back({layer.parts[0].codes, {Omission::Kind::Unserved, reason}});
    } else {
      Layer*& stack = stacks[{expert->before, expert->after}];
      if (!stack) stack = &survey.layers.emplace_back();
      add_expert(checkpoint, *stack, std::move(layer), *expert);
    }
  }
}

const Layer* find_named(const Layers& layers, const std::string& name) {
  const auto found = std::ranges::lower_bound(layers, name, natural_less, &Layer::name);
  return found == layers.end() || found->name() != name ? nullptr : &*found;
}

}  // namespace

Layer::Part::Member Layer::Part::member_for(model::PlaneRole role) {
  constexpr std::array kMembers{&Part::codes, &Part::scales, &Part::zeros, &Part::tensor_scale};
  return kMembers.at(static_cast<std::size_t>(role));
}

std::vector<const StoredTensor*> Layer::Part::tensors() const {
  std::vector all{codes, scales, zeros, tensor_scale, bias};
  std::erase(all, nullptr);
  return all;
}

bool Layer::fits_fp8() const {
  return format.kind == model::WeightKind::BlockFp8 && stack == Stack::None && has_one_value(*parts[0].scales);
}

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

Survey find_layers(const Checkpoint& checkpoint) {
  Survey survey{.notes = {checkpoint.notes().begin(), checkpoint.notes().end()}};
  const WeightReader reader{checkpoint, survey.notes};
  Layers single;
  for (const StoredWeight& weight : gather_weights(checkpoint)) {
    auto reading = reader.read(weight);
    if (Layer* const layer = std::get_if<Layer>(&reading)) {
      single.push_back(std::move(*layer));
    } else {
      survey.left_out.push_back({weight.codes, std::get<Omission>(std::move(reading))});
    }
  }
  stack_experts(checkpoint, std::move(single), survey);
  check_expert_counts(checkpoint, survey.layers);
  settle_orientation(checkpoint, survey);
  // The tensors lie in one array, in the order of their names.
  std::ranges::sort(survey.left_out, {}, &LeftOut::codes);
  return survey;
}

const Layer* find_gate(const Layers& layers, const Layer& up) {
  const auto name = gate_name(up.name());
  const Layer* const gate = name ? find_named(layers, *name) : nullptr;
  if (!gate) return nullptr;
  const bool is_twin = gate->is_like(up) && gate->parts.size() == up.parts.size();
  return is_twin && !gate->has_bias() && !up.has_bias() && info(up.format.kind).scalar.empty() ? gate : nullptr;
}

// Older encoders may add positions to x for the queries and keys alone. Their configs count no heads of keys.
std::vector<const Layer*> find_keys_and_values(const Layers& layers, const Layer& queries) {
  if (queries.tower->key_heads.lists.empty() || queries.stack != Layer::Stack::None) return {};
  std::vector<const Layer*> others;
  for (const std::string& name : key_and_value_names(queries.name())) {
    const Layer* const other = others.emplace_back(find_named(layers, name));
    if (!other || other->shape.k != queries.shape.k || other->stack != Layer::Stack::None) return {};
  }
  return others;
}

}  // namespace ptxgen::generator
