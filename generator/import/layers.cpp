#include "generator/import/layers.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <utility>
#include <variant>

#include <fmt/format.h>

#include "generator/import/name_text.hpp"
#include "generator/text.hpp"

namespace ptxgen::generator {
namespace {

using model::Element;
using model::WeightKind;
using Block = std::array<std::int64_t, 2>;

std::int64_t blocks_in(std::int64_t size, std::int64_t block) { return (size - 1) / block + 1; }

bool has_type(const StoredTensor& tensor, std::initializer_list<std::string_view> types) {
  return std::ranges::count(types, tensor.type->name) != 0;
}

std::optional<Element> float_element(const StoredTensor& tensor) {
  const auto element = model::find_element(lower_case(tensor.type->name));
  return element && is_linear_float(*element) ? element : std::nullopt;
}

/// Only safetensors has planar weights, and it keeps pairs of FP4 codes in integers.
std::optional<WeightKind> kind_of(const Checkpoint& checkpoint, const StoredTensor& tensor) {
  const std::optional<WeightKind> named = model::find_weight_kind(lower_case(tensor.type->name));
  if (checkpoint.is_in_gguf()) return named;
  if (has_type(tensor, {"F8_E4M3"})) return WeightKind::BlockFp8;
  if (has_type(tensor, {"F4"}) || (has_type(tensor, {"I8"}) && tensor.name.ends_with(".weight")) ||
      (has_type(tensor, {"U8"}) && is_in_blocks(tensor.name))) {
    return WeightKind::Fp4Planar;
  }
  return named;
}

/// The block that gives an [n, k] weight so many scales, or zeros. A ragged edge hides a block's size, so the config's
/// comes first, then squares and then others with sides that are powers of two.
Block block_for(const LayerShape& shape, Block counts, Block configured) {
  const auto fits = [&](Block block) {
    return block[0] > 0 && block[1] > 0 && Block{blocks_in(shape.n, block[0]), blocks_in(shape.k, block[1])} == counts;
  };
  const auto least_power = [](std::int64_t size, std::int64_t count) {
    return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(blocks_in(size, count))));
  };
  const auto side = [&](std::int64_t size, std::int64_t count) {
    return size % count == 0 ? size / count : least_power(size, count);
  };
  const std::int64_t square = std::max(least_power(shape.n, counts[0]), least_power(shape.k, counts[1]));
  for (const Block block : {configured, Block{128, 128}, Block{square, square}}) {
    if (block[0] <= model::kMaxLinearSize && fits(block)) return block;
  }
  const Block block{side(shape.n, counts[0]), side(shape.k, counts[1])};
  return configured[0] == 0 && fits(block) ? block : Block{};
}

/// Makes a layer of one tensor, with its scales and its bias.
class WeightReader {
 public:
  explicit WeightReader(const Checkpoint& checkpoint)
      : checkpoint_(checkpoint),
        embedding_is_tied_(checkpoint.config().may_tie_embedding &&
                           std::ranges::none_of(checkpoint.tensors(), [](const StoredTensor& tensor) {
                             return tensor.rank == 2 && role_of(tensor.name) == Role::Logits;
                           })) {}

  /// Or else says why it is none.
  std::variant<Layer, std::string> read(const StoredTensor& tensor) const {
    Layer layer{.parts = {{&tensor}}, .role = role_of(tensor.name)};
    if (tensor.rank < 2) return "not a matrix";
    if (tensor.bytes == 0) return "empty";
    if (layer.role == Role::TokenEmbedding && embedding_is_tied_) layer.role = Role::Logits;
    if (layer.role == Role::TokenEmbedding || layer.role == Role::Table) return "an embedding, which is only looked up";
    if (layer.role == Role::NotLinear) return "by its name, not the weight of a linear";
    if (is_scales(tensor.name)) return "the scales of no weight that a kernel takes";
    const std::optional<WeightKind> kind = kind_of(checkpoint_, tensor);
    if (!kind) return fmt::format("no kernel takes {} weights", tensor.type->name);
    layer.format = model::default_format(*kind);

    if (!read_shape(layer)) return "neither a matrix nor a known stack of matrices";
    if (layer.format.scales && !read_scales(layer)) return "no kernel takes its type with that of its scales";
    if (layer.stack == Layer::Stack::None && hides_groups(tensor.name)) split_into_groups(layer);
    if (checkpoint_.is_in_gguf() && holds_its_gate(layer)) layer.role = Role::GateAndUp;
    read_bias(layer);
    return layer;
  }

 private:
  bool read_shape(Layer& layer) const {
    const StoredTensor& tensor = *layer.parts[0].codes;
    const bool is_fp4 = layer.format.kind == WeightKind::Fp4Planar;
    const bool in_blocks = is_fp4 && is_in_blocks(tensor.name);
    const int rank = tensor.rank - (in_blocks ? 1 : 0);
    if (rank == 3 && stacks_experts(tensor.name)) layer.stack = Layer::Stack::Experts;
    if (rank == 3 && stacks_heads(tensor.name)) layer.stack = Layer::Stack::Groups;
    if (rank != 2 && layer.stack == Layer::Stack::None) return false;

    LayerShape& shape = layer.shape = {rank == 3 ? tensor.shape[0] : 1, tensor.shape[rank - 2], tensor.shape[rank - 1]};
    if (in_blocks) shape.k *= tensor.shape[rank];
    if (is_fp4) shape.k *= 2 / tensor.type->block_values;
    if (std::max(shape.matrices * shape.n, shape.k) > model::kMaxLinearSize) {
      checkpoint_.fail(fmt::format("the tensor {} has more than 2^31 - 1 rows or columns", tensor.text()));
    }
    return true;
  }

  bool read_scales(Layer& layer) const {
    const StoredTensor& codes = *layer.parts[0].codes;
    const bool is_fp4 = layer.format.kind == WeightKind::Fp4Planar;
    const StoredTensor& scales = *(layer.parts[0].scales = find_scales(codes));
    const auto element = has_type(scales, {"F8_E8M0", "U8"}) ? Element::UE8M0 : float_element(scales);
    if (!element || element == Element::F16 || (is_fp4 && element != Element::UE8M0)) return false;

    const LayerShape& shape = layer.shape;
    const Block counts = scale_counts(layer);
    const Block configured = checkpoint_.config().weight_block;
    const auto fail = [&](const std::string& wanted) {
      checkpoint_.fail(fmt::format("the scales {} do not fit the weight {}: {}", scales.text(), codes.text(), wanted));
    };
    if (is_fp4) {
      if (shape.k % 32 != 0 || counts != Block{shape.n, shape.k / 32}) fail("FP4 has one for every 32 values of a row");
      return true;
    }
    const Block block = counts[0] > 0 && counts[1] > 0 ? block_for(shape, counts, configured) : Block{};
    if (block[0] == 0) {
      fail(configured[0] == 0 ? "no size of block gives so many; state \"weight_block_size\" in config.json"
                              : fmt::format("config.json gives blocks of {} x {}", configured[0], configured[1]));
    }
    layer.format.scales = {*element, block[0], block[1]};
    return true;
  }

  const StoredTensor* find_scales(const StoredTensor& codes) const {
    const std::vector<std::string> names = scale_names(codes.name);
    std::string wanted;
    for (const std::string& name : names) {
      if (const StoredTensor* scales = checkpoint_.find(name)) return scales;
      wanted += (wanted.empty() ? "" : " or ") + shown(name);
    }
    if (has_type(codes, {"I8"})) wanted += ", since I8 is read as packed FP4; no kernel takes 8-bit integer weights";
    checkpoint_.fail_missing(fmt::format("the scale tensor of {} is missing: expected {}", codes.text(), wanted));
  }

  /// Down and across one matrix, or zeros.
  static Block scale_counts(const Layer& layer) {
    const StoredTensor& scales = *layer.parts[0].scales;
    const auto& sizes = scales.shape;
    if (layer.stack != Layer::Stack::None) {
      return scales.rank == 3 && sizes[0] == layer.shape.matrices ? Block{sizes[1], sizes[2]} : Block{};
    }
    return scales.rank <= 2 ? Block{scales.rank > 0 ? sizes[0] : 1, scales.rank > 1 ? sizes[1] : 1} : Block{};
  }

  void split_into_groups(Layer& layer) const {
    const std::int64_t groups = checkpoint_.config().output_groups;
    if (groups == 0) return;
    if (layer.shape.n % (groups * (layer.format.scales ? layer.format.scales->rows : 1)) != 0) {
      checkpoint_.fail(fmt::format("\"o_groups\" is {}, but {} does not fall into so many groups of whole blocks",
                                   groups, layer.parts[0].codes->text()));
    }
    layer.stack = Layer::Stack::Groups;
    layer.shape = {groups, layer.shape.n / groups, layer.shape.k};
  }

  /// GGUF keeps the name of an up projection for one that has the gate's rows too, as in Phi-3 and GLM.
  bool holds_its_gate(const Layer& up) const {
    const auto gate = gate_name(up.name()), down = down_name(up.name());
    if (!gate || !down || checkpoint_.find(*gate)) return false;
    const StoredTensor* const tensor = checkpoint_.find(*down);
    return tensor && tensor->rank == up.parts[0].codes->rank && up.shape.n == 2 * tensor->shape[tensor->rank - 1];
  }

  void read_bias(Layer& layer) const {
    const auto name = bias_name(layer.name());
    const StoredTensor* const bias = name ? checkpoint_.find(*name) : nullptr;
    if (!bias || !float_element(*bias)) return;
    const auto values = static_cast<std::int64_t>(bias->bytes) / bias->type->block_bytes;
    if (values != layer.shape.matrices * layer.shape.n) {
      const bool fits_columns = values == layer.shape.matrices * layer.shape.k;
      checkpoint_.fail(fmt::format(
          "the bias {} does not fit the weight {}{}", bias->text(), layer.parts[0].codes->text(),
          fits_columns
              ? ", which looks transposed, as in Transformers' GPT-2; store it as [n, k], with a row for each output"
              : ""));
    }
    layer.parts[0].bias = bias;
  }

  const Checkpoint& checkpoint_;
  bool embedding_is_tied_;
};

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
  return gate->is_like(up) && gate->parts.size() == up.parts.size() && !gate->has_bias() && !up.has_bias() ? &*gate
                                                                                                           : nullptr;
}

}  // namespace ptxgen::generator
