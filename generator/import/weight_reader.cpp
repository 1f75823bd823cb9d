#include "generator/import/weight_reader.hpp"

#include <algorithm>
#include <functional>
#include <numeric>
#include <vector>

#include <fmt/format.h>

#include "generator/import/name_text.hpp"
#include "generator/import/storage.hpp"

namespace ptxgen::generator {
namespace {

using Axes = std::vector<std::int64_t>;
using Form = StoredWeight::Form;

/// A last axis up to this length is taken for a convolution's taps.
constexpr std::int64_t kMostTaps = 31;

std::int64_t values_in(const StoredTensor& tensor) {
  return std::reduce(tensor.shape.begin(), tensor.shape.end(), std::int64_t{1}, std::multiplies{});
}

/// Whether it has a bias for each row, which no embedding or norm has.
bool has_row_bias(const StoredWeight& weight) {
  const StoredTensor* const bias = weight.find("bias");
  const Axes& shape = weight.codes->shape;
  return bias && shape.size() > 1 && values_in(*bias) == shape[0] && values_in(*weight.codes) > shape[0];
}

/// Whether its name is that of all experts together, and not of one.
bool names_a_stack(const StoredWeight& weight) {
  return is_of_experts(weight.stem) && !expert_name(weight.codes->name);
}

/// With a row's blocks as one axis, and without further axes of size 1, which change no byte.
Axes axes_of(const StoredWeight& weight) {
  Axes axes = weight.codes->shape;
  if (weight.form == Form::Blocks) {
    axes.end()[-2] *= axes.back();
    axes.pop_back();
  }
  const std::size_t least = names_a_stack(weight) ? 3 : 2;
  while (axes.size() > least && axes.back() == 1) axes.pop_back();
  // Other axes of size 1 may show that it is no linear: they count a convolution's channels, and a bare
  // [1, tokens, width] is added to x.
  const bool may_have_taps = axes.size() > 2 && (axes.back() <= kMostTaps || is_convolution(weight.stem));
  while (weight.form == Form::Module && !may_have_taps && axes.size() > least) {
    const auto one = std::ranges::find(axes, 1);
    if (one == axes.end()) break;
    axes.erase(one);
  }
  return axes;
}

/// By its name, or since its axes are the config's count of experts, its hidden size and the width of an MLP.
bool stacks_experts(const StoredWeight& weight, const Axes& axes, const Layer& layer) {
  if (axes.size() != 3 || stacks_heads(weight.stem)) return false;
  if (weight.form == Form::Blocks || is_of_experts(weight.stem)) return true;
  if (axes[0] == 1 || !layer.tower->experts.in(layer.number()).contains(axes[0])) return false;
  const auto hidden = layer.tower->hidden_sizes.in(), widths = layer.tower->mlp_widths.in();
  const auto is_width = [&](std::int64_t size) {
    return is_in_mlp(layer.role) || widths.contains(size) || (size % 2 == 0 && widths.contains(size / 2));
  };
  return (hidden.contains(axes[2]) && is_width(axes[1])) || (hidden.contains(axes[1]) && is_width(axes[2]));
}

/// ggml quantises only what it multiplies by or looks up, in blocks along k.
bool has_ggml_blocks(const StoredWeight& weight) {
  return weight.codes->type.block_values >= 32 || !weight.codes->type.is_known();
}

/// For a weight that is no stack of experts or heads.
bool is_no_linear(const StoredWeight& weight, const Axes& axes, Role role) {
  if (role == Role::TokenEmbedding || role == Role::Table || role == Role::NotLinear) return true;
  if (weight.form == Form::Packed) return false;
  if (axes.size() < 2 || (axes[1] == 1 && weight.codes->shape.size() > 2)) return true;
  if (is_of_experts(weight.stem) && !contains_any(last_word(weight.codes->name), {"scale"})) return false;
  if (weight.form == Form::Bare && !has_ggml_blocks(weight)) {
    const bool is_buffer = is_among(weight.codes->type.name, {"BOOL", "U8", "I32", "I64"}) && !weight.scales();
    if (is_buffer || axes[0] == 1 || is_lookup(weight.codes->name)) return true;
  }
  if (axes.size() == 2) return is_convolution(weight.stem) && weight.codes->shape.size() == 2 && axes[1] <= kMostTaps;
  return axes.size() > 3 || axes[2] <= kMostTaps || is_convolution(weight.stem);
}

/// Why a weight that is no stack, and may be a linear's, cannot be taken for one.
std::optional<Omission> doubt_about(const StoredWeight& weight, const Axes& axes, Role role) {
  if (weight.form == Form::Packed) return std::nullopt;
  const bool is_in_stack = names_a_stack(weight);
  if (weight.form == Form::Bare && contains_any(last_word(weight.codes->name), {"scale"})) {
    return Omission{Omission::Kind::Unclear, "the scales of no weight"};
  }
  if (axes.size() > 2) {
    return Omission{is_in_stack || !is_plain_float(*weight.codes) ? Omission::Kind::Unserved : Omission::Kind::Unclear,
                    "neither a matrix nor a known stack of matrices"};
  }
  if (is_in_stack && (is_in_mlp(role) || weight.form == Form::Bare)) {
    return Omission{Omission::Kind::Unserved,
                    "experts that are flattened into one matrix, in a layout that nothing states"};
  }
  if (weight.form != Form::Bare || has_ggml_blocks(weight)) return std::nullopt;
  if (has_row_bias(weight) && axes[0] != axes[1]) return std::nullopt;
  return Omission{Omission::Kind::Unclear,
                  "a bare parameter, which its model may use as [k, n], or not as a linear's weight"};
}

Obstacle split_into_groups(const Checkpoint& checkpoint, Layer& layer) {
  const std::int64_t groups = layer.tower->output_groups.settled(layer.number());
  if (groups == 0) return std::nullopt;
  const model::WeightInfo& format = info(layer.format.kind);
  std::int64_t rows = 1;
  bool is_divisible = format.scalar.empty();
  for (const model::Plane& plane : layer.format.planes()) {
    is_divisible &= plane.major == model::Major::N && plane.role != model::PlaneRole::TensorScale;
    rows = std::lcm(rows, plane.rows);
  }
  if (!is_divisible)
    return fmt::format("it is a linear with groups, which one matrix of {} does not keep apart", format.name);
  if (layer.shape.n % (groups * rows) != 0) {
    checkpoint.fail(fmt::format("\"o_groups\" is {}, but {} does not fall into so many groups of whole blocks", groups,
                                layer.parts[0].codes->text()));
  }
  layer.stack = Layer::Stack::Groups;
  layer.shape = {groups, layer.shape.n / groups, layer.shape.k};
  return std::nullopt;
}

/// GGUF keeps the name of an up projection for one that has the gate's rows too, as in Phi-3 and GLM.
bool holds_its_gate(const Checkpoint& checkpoint, const Layer& up) {
  const auto gate = gate_name(up.name()), down = down_name(up.name());
  if (!gate || !down || checkpoint.find(*gate)) return false;
  const StoredTensor* const tensor = checkpoint.find(*down);
  return tensor && tensor->shape.size() == up.parts[0].codes->shape.size() && up.shape.n == 2 * tensor->shape.back();
}

/// A bias that fits the columns is kept, as a sign that the weight is transposed.
Obstacle read_bias(const Checkpoint& checkpoint, const StoredWeight& weight, Layer& layer) {
  const StoredTensor* const bias = adds_its_bias(layer.name()) ? weight.find("bias") : nullptr;
  if (!bias) return std::nullopt;
  if (!float_element(*bias)) return fmt::format("no kernel takes its bias, {}", bias->text());
  const auto [matrices, n, k] = layer.shape;
  if (values_in(*bias) != matrices * n && values_in(*bias) != matrices * k) {
    checkpoint.fail(fmt::format("the bias {} does not fit the weight {}", bias->text(), weight.codes->text()));
  }
  layer.parts[0].bias = bias;
  return std::nullopt;
}

}  // namespace

WeightReader::WeightReader(const Checkpoint& checkpoint, std::set<std::string>& notes)
    : checkpoint_(checkpoint), notes_(notes) {
  for (const StoredTensor& tensor : checkpoint.tensors()) {
    if (tensor.shape.size() != 2) continue;
    const Role role = role_of(tensor.name);
    has_logits_ |= role == Role::Logits;
    if (role == Role::TokenEmbedding) vocabulary_ = std::max(vocabulary_, tensor.shape[0]);
  }
}

Role WeightReader::role_in_model(const StoredWeight& weight, const Tower& tower) const {
  const Role named = role_of(weight.stem);
  if (named != Role::TokenEmbedding && named != Role::Table && named != Role::NotLinear) return named;
  if (has_row_bias(weight)) return Role::Other;
  const Axes& shape = weight.codes->shape;
  const bool is_of_text = named == Role::TokenEmbedding && shape.size() == 2 && shape[0] == vocabulary_;
  return is_of_text && tower.may_tie_embedding && !has_logits_ ? Role::Logits : named;
}

std::variant<Layer, Omission> WeightReader::read(const StoredWeight& weight) const {
  const StoredTensor& codes = *weight.codes;
  if (codes.bytes == 0 || values_in(codes) == 0) return Omission{};
  if (codes.shape.size() < 2 && weight.form != Form::Packed) return Omission{};
  const Tower& tower = checkpoint_.config().tower_of(codes.name);
  Layer layer{
      .parts = {{&codes}}, .role = role_in_model(weight, tower), .tower = &tower, .is_bare = weight.form == Form::Bare};

  const Axes axes = axes_of(weight);
  const bool is_weight = layer.role != Role::NotLinear && !contains_any(last_word(codes.name), {"scale"});
  if (is_weight && stacks_experts(weight, axes, layer)) layer.stack = Layer::Stack::Experts;
  if (is_weight && axes.size() == 3 && stacks_heads(weight.stem)) layer.stack = Layer::Stack::Groups;
  if (layer.stack == Layer::Stack::None) {
    if (is_no_linear(weight, axes, layer.role)) return Omission{};
    if (auto doubt = doubt_about(weight, axes, layer.role)) return *std::move(doubt);
  }

  if (axes.size() == (layer.stack == Layer::Stack::None ? 2 : 3))
    layer.shape = {axes.size() == 3 ? axes[0] : 1, axes.end()[-2], axes.back()};
  if (auto obstacle = read_format(checkpoint_, weight, layer, notes_))
    return Omission{Omission::Kind::Unserved, *obstacle};
  if (std::max(layer.shape.matrices * layer.shape.n, layer.shape.k) > model::kMaxLinearSize) {
    checkpoint_.fail(fmt::format("the tensor {} has more than 2^31 - 1 rows or columns", codes.text()));
  }
  if (layer.stack == Layer::Stack::None && hides_groups(codes.name)) {
    if (auto obstacle = split_into_groups(checkpoint_, layer)) return Omission{Omission::Kind::Unserved, *obstacle};
  }
  if (checkpoint_.is_in_gguf() && holds_its_gate(checkpoint_, layer)) layer.role = Role::GateAndUp;
  if (auto obstacle = read_bias(checkpoint_, weight, layer)) return Omission{Omission::Kind::Unserved, *obstacle};
  return layer;
}

}  // namespace ptxgen::generator
