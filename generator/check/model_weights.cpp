#include "generator/check/model_weights.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "emitters/linear/linear.hpp"
#include "generator/check/codec.hpp"
#include "generator/error.hpp"
#include "generator/import/format_reading.hpp"
#include "generator/import/model_file.hpp"
#include "generator/import/name_text.hpp"
#include "runtime/model/admission.hpp"
#include "runtime/model/error.hpp"
#include "runtime/model/linear_search.hpp"
#include "runtime/model/tensor_search.hpp"

namespace ptxgen::generator {
namespace {

using emitters::LinearProblem;
using emitters::LinearSetProblem;
using Stack = Layer::Stack;

const Layer::Part& part_of(const Layer& layer, std::int64_t matrix) {
  return layer.parts[layer.parts.size() == 1 ? 0 : matrix];
}

/// A plane's lines, and the bytes of each.
std::array<std::int64_t, 2> byte_shape(const model::Plane& plane, const LayerShape& shape) {
  const auto [lines, values] = plane.shape(shape.n, shape.k);
  return {lines, model::bytes_of(plane.element, values)};
}

/// Fills `bytes` with what `tensor` has of the top left corner of a matrix, of that shape.
void read_matrix(const Checkpoint& checkpoint, const Layer& layer, const StoredTensor& tensor,
                 const model::Plane& plane, std::int64_t matrix, const LayerShape& shape,
                 std::span<std::uint8_t> bytes) {
  const ModelFile file{checkpoint.files()[tensor.file]};
  const auto [stored_lines, stride] = byte_shape(plane, layer.shape);
  const auto [lines, width] = byte_shape(plane, shape);
  const bool holds_stack = std::cmp_greater(tensor.bytes, stored_lines * stride);
  const std::uint64_t start = tensor.offset + (holds_stack ? matrix * stored_lines * stride : 0);
  if (width == stride) return file.read_at(start, bytes);
  for (std::int64_t line = 0; line < lines; ++line)
    file.read_at(start + line * stride, bytes.subspan(line * width, width));
}

/// Adds the operand of each plane that a kernel with this format has for one branch.
void read_weights(const Checkpoint& checkpoint, const Layer& layer, const model::WeightFormat& format,
                  const LayerShape& shape, int branch, Operands& operands) {
  for (std::int64_t matrix = 0; matrix < shape.matrices; ++matrix) {
    model::WeightPlanes read;
    for (const model::Plane& plane : format.planes()) {
      const auto [lines, width] = byte_shape(plane, shape);
      Bytes& operand = operands[emitters::operand_name(plane, branch)];
      operand.resize(shape.matrices * lines * width);
      const auto bytes = std::span{operand}.subspan(matrix * lines * width, lines * width);
      const StoredTensor& tensor = *(part_of(layer, matrix).*Layer::Part::member_for(plane.role));
      read_matrix(checkpoint, layer, tensor, plane, matrix, shape, bytes);
      read.push_back(std::as_bytes(bytes));
    }
    try {
      model::check_weights({format, shape.n, shape.k}, read);
    } catch (const model::Error& error) {
      const std::string place = shape.matrices > std::ssize(layer.parts) ? fmt::format(", matrix {}", matrix) : "";
      checkpoint.fail(fmt::format("{}{}: {}", shown(part_of(layer, matrix).codes->name), place, error.what()));
    }
  }
}

/// A kernel takes its bias in the type of its output, whatever the file's.
Bytes read_bias(const Checkpoint& checkpoint, const Layer& layer, const LayerShape& shape, model::Element output) {
  Bytes bias(model::bytes_of(output, shape.matrices * shape.n));
  for (std::int64_t matrix = 0; matrix < shape.matrices; ++matrix) {
    const StoredTensor& tensor = *part_of(layer, matrix).bias;
    const model::Element stored = *float_element(tensor);
    Bytes bytes(model::bytes_of(stored, shape.n));
    read_matrix(checkpoint, layer, tensor, {.element = stored, .columns = model::kWholeAxis}, matrix, shape, bytes);
    for (std::int64_t i = 0; i < shape.n; ++i) {
      encode(output, bias.data(), matrix * shape.n + i, decode(stored, bytes.data(), i));
    }
  }
  return bias;
}

/// What the model says against a kernel that could read the layer. The reference would follow the kernel, and agree.
std::optional<std::string> contradiction(const Layer& layer, const LinearProblem& linear) {
  const Tower& tower = *layer.tower;
  if (linear.routed()) {
    const std::set<std::int64_t> top_k = tower.top_k.in(layer.number());
    if (!top_k.empty() && !top_k.contains(linear.slots())) {
      return fmt::format("its top_k is {}, and the model's is {}", linear.slots(), *top_k.begin());
    }
    if (linear.slots() > 1 && linear.stack->x_per_slot != (layer.role == Role::Down)) {
      return "input_per_expert is for the experts' down projections, and for those alone";
    }
  }
  const auto* const gate = linear.find<emitters::Gate>();
  if (!gate) return std::nullopt;
  if (gate->formula == emitters::Gate::Formula::Swiglu && !tower.other_gate.empty())
    return fmt::format("its gate is swiglu, and the model's {}", tower.other_gate);
  const std::string_view formula = emitters::name_of(gate->formula, emitters::Gate::kNames);
  if (!tower.plain_gate().empty() && tower.plain_gate() != formula)
    return fmt::format("its gate is {}, and the model's is {}", formula, tower.plain_gate());
  const float limit = gate->limit.value_or(0);
  if (!tower.swiglu_limit || *tower.swiglu_limit == limit) return std::nullopt;
  return fmt::format("its limit is {}, and the model's \"swiglu_limit\" is {}",
                     gate->limit ? fmt::to_string(limit) : "absent", *tower.swiglu_limit);
}

}  // namespace

std::string WeightSource::text() const {
  std::string names = gate ? fmt::format("{} with {}", layer->shown_name(), gate->shown_name()) : layer->shown_name();
  if (!later_parts.empty()) names += " with its keys and values";
  if (shape == layer->shape) return names;
  const auto axis = cut_axis(*layer);
  const char* const things = axis == &LayerShape::n ? "rows" : axis == &LayerShape::k ? "columns" : "groups";
  return fmt::format("the first {} {} of {}", shape.*axis, things, names);
}

ModelWeights::ModelWeights(const std::filesystem::path& model)
    : checkpoint_(model), survey_(find_layers(checkpoint_)), ranks_(checkpoint_, survey_.layers) {
  for (const Layer& layer : survey_.layers) {
    for (const Layer::Part& part : layer.parts) {
      for (const StoredTensor* tensor : part.tensors()) layer_of_tensor_[tensor->name] = &layer;
    }
    if (const Layer* gate = find_gate(survey_.layers, layer)) up_of_gate_[gate] = &layer;
  }
}

std::vector<WeightSource> ModelWeights::sources_for(const emitters::Problem& problem) const {
  if (const auto* const set = std::get_if<LinearSetProblem>(&problem.operation)) return sources_for(problem, *set);
  const auto* const linear = std::get_if<LinearProblem>(&problem.operation);
  if (!linear) return {};
  std::vector<WeightSource> sources;
  std::set<const Layer*> taken;
  const auto take = [&](const Layer& layer) {
    if (taken.contains(&layer)) return true;
    const std::optional<WeightSource> source = fit(layer, *linear);
    if (!source) return false;
    sources.push_back(*source);
    taken.insert({source->layer, source->gate});
    return true;
  };
  if (problem.tensors.empty()) std::ranges::for_each(survey_.layers, take);

  for (const std::string& name : problem.tensors) {
    const Layer* named = nullptr;
    bool fits = false;
    if (const auto exact = layer_of_tensor_.find(name); exact != layer_of_tensor_.end()) {
      fits = take(*(named = exact->second));
    } else {
      for (const Layer& layer : survey_.layers) {
        if (model::matches(name, layer.name())) fits |= take(*(named = &layer));
      }
    }
    if (fits) continue;
    checkpoint_.fail(fmt::format("the kernel {} serves {}, which {}; import the model again", problem.name, shown(name),
                                 why_unfit(name, named, *linear)));
  }

  // With no names, layers of the same shape may be meant for other kernels. So one that agrees is enough.
  const auto is_contradicted = [&](const WeightSource& source) {
    return contradiction(*source.layer, *linear).has_value();
  };
  const auto odd = std::ranges::find_if(sources, is_contradicted);
  if (odd != sources.end() && (!problem.tensors.empty() || std::ranges::all_of(sources, is_contradicted))) {
    checkpoint_.fail(fmt::format("the kernel {} does not compute what the model does with {}: {}", problem.name,
                                 odd->layer->shown_name(), *contradiction(*odd->layer, *linear)));
  }
  std::erase_if(sources, is_contradicted);
  return sources;
}

// Only queries, keys and values are known to belong together.
std::vector<WeightSource> ModelWeights::sources_for(const emitters::Problem& problem,
                                                    const LinearSetProblem& set) const {
  std::vector<WeightSource> sources;
  std::set<std::string> unmatched(problem.tensors.begin(), problem.tensors.end());
  for (const Layer& queries : survey_.layers) {
    std::vector<const Layer*> layers = find_keys_and_values(survey_.layers, queries);
    layers.insert(layers.begin(), &queries);
    if (layers.size() != set.parts.size()) continue;
    std::vector<WeightSource> parts;
    for (std::size_t i = 0; i < layers.size(); ++i) {
      if (const auto part = fit(*layers[i], set.parts[i])) parts.push_back(*part);
    }
    if (parts.size() != layers.size()) continue;
    bool is_named = problem.tensors.empty();
    for (const std::string& name : problem.tensors) {
      if (std::ranges::none_of(layers, [&](const Layer* layer) { return model::matches(name, layer->name()); }))
        continue;
      unmatched.erase(name);
      is_named = true;
    }
    if (is_named) sources.emplace_back(parts.front()).later_parts.assign(parts.begin() + 1, parts.end());
  }
  if (unmatched.empty()) return sources;
  checkpoint_.fail(
      fmt::format("the kernel {} serves {}, which is none of the queries, keys and values that fit its "
                  "parts; import the model again",
                  problem.name, shown(*unmatched.begin())));
}

std::string ModelWeights::why_unfit(const std::string& name, const Layer* named, const LinearProblem& linear) const {
  if (named) return fmt::format("is {} here, and the kernel is a {}", named->text(), emitters::to_string(linear));
  for (const LeftOut& left : survey_.left_out) {
    if (left.why.kind != Omission::Kind::NoLinear && model::matches(name, left.codes->name)) {
      return fmt::format("import leaves out ({})", left.why.reason);
    }
  }
  return checkpoint_.find(name) ? "is not the weight of a linear here" : "this model does not have";
}

Operands ModelWeights::read(const WeightSource& source, const emitters::Problem& problem) const {
  const auto* const set = std::get_if<LinearSetProblem>(&problem.operation);
  if (!set) return read(source, std::get<LinearProblem>(problem.operation));
  Operands operands;
  for (std::size_t i = 0; i < set->parts.size(); ++i) {
    for (auto& [name, bytes] : read(i == 0 ? source : source.later_parts.at(i - 1), set->parts[i]))
      operands[LinearSetProblem::name_in_set(name, i)] = std::move(bytes);
  }
  return operands;
}

Operands ModelWeights::read(const WeightSource& source, const LinearProblem& linear) const {
  Operands operands;
  // The kernel's groups and blocks may be those of a share, so the layer's own say where the bytes lie.
  const model::WeightFormat& format =
      linear.weight.kind == source.layer->format.kind ? source.layer->format : linear.weight;
  read_weights(checkpoint_, *source.layer, format, source.shape, 0, operands);
  if (source.gate) read_weights(checkpoint_, *source.gate, format, source.shape, 1, operands);
  if (linear.has<emitters::Bias>() && source.layer->has_bias()) {
    operands["bias"] = read_bias(checkpoint_, *source.layer, source.shape, linear.output);
  }
  return operands;
}

std::optional<WeightSource> ModelWeights::fit(const Layer& named, const LinearProblem& linear) const {
  const bool gated = linear.weight_sets() > 1;
  const auto up = gated ? up_of_gate_.find(&named) : up_of_gate_.end();
  const Layer& layer = up == up_of_gate_.end() ? named : *up->second;
  const Layer* const gate = gated ? find_gate(survey_.layers, layer) : nullptr;
  const Stack stack = linear.routed() ? Stack::Experts : linear.stack ? Stack::Groups : Stack::None;
  if (layer.stack != stack || (gated && !gate)) return std::nullopt;
  const int joined = linear.branches_in_matrix();
  if (joined > 1 && layer.role != Role::GateAndUp) return std::nullopt;

  const auto size = [](emitters::Extent extent, std::int64_t own) {
    return extent.ranged ? std::min(own, extent.max) : extent.max;
  };
  const LayerShape shape{linear.matrices(), joined * size(linear.n, layer.shape.n / joined),
                         size(linear.k, layer.shape.k)};
  const bool is_fp8 = linear.weight.kind == model::WeightKind::Fp8 && layer.fits_fp8();
  if (!is_fp8 && !model::read_alike(layer.format, linear.weight, shape.k)) return std::nullopt;
  if (shape != layer.shape && !is_share_of(layer, shape)) return std::nullopt;
  return WeightSource{&layer, gate, shape};
}

/// A spec does not say for how many ranks it is.
bool ModelWeights::is_share_of(const Layer& layer, const LayerShape& shape) const {
  const auto axis = cut_axis(layer);
  if (!axis || shape.*axis > layer.shape.*axis) return false;
  LayerShape uncut = shape;
  uncut.*axis = layer.shape.*axis;
  if (uncut != layer.shape) return false;
  for (std::int64_t count = 2; count <= kMaxRanks; ++count) {
    try {
      if (std::ranges::count(ranks_.shapes_of(layer, count), shape) != 0) return true;
    } catch (const InputError&) {
      continue;
    }
  }
  return false;
}

}  // namespace ptxgen::generator
