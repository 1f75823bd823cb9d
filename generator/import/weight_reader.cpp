#include "generator/import/weight_reader.hpp"

#include <algorithm>
#include <array>
#include <bit>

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

/// False unless it is a matrix or a known stack of them.
bool read_shape(const Checkpoint& checkpoint, Layer& layer) {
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
    checkpoint.fail(fmt::format("the tensor {} has more than 2^31 - 1 rows or columns", tensor.text()));
  }
  return true;
}

const StoredTensor* find_scales(const Checkpoint& checkpoint, const StoredTensor& codes) {
  const std::vector<std::string> names = scale_names(codes.name);
  std::string wanted;
  for (const std::string& name : names) {
    if (const StoredTensor* scales = checkpoint.find(name)) return scales;
    wanted += (wanted.empty() ? "" : " or ") + shown(name);
  }
  if (has_type(codes, {"I8"})) wanted += ", since I8 is read as packed FP4; no kernel takes 8-bit integer weights";
  checkpoint.fail_missing(fmt::format("the scale tensor of {} is missing: expected {}", codes.text(), wanted));
}

/// Down and across one matrix, or zeros.
Block scale_counts(const Layer& layer) {
  const StoredTensor& scales = *layer.parts[0].scales;
  const auto& sizes = scales.shape;
  if (layer.stack != Layer::Stack::None) {
    return scales.rank == 3 && sizes[0] == layer.shape.matrices ? Block{sizes[1], sizes[2]} : Block{};
  }
  return scales.rank <= 2 ? Block{scales.rank > 0 ? sizes[0] : 1, scales.rank > 1 ? sizes[1] : 1} : Block{};
}

/// False if no kernel takes their type.
bool read_scales(const Checkpoint& checkpoint, Layer& layer) {
  const StoredTensor& codes = *layer.parts[0].codes;
  const bool is_fp4 = layer.format.kind == WeightKind::Fp4Planar;
  const StoredTensor& scales = *(layer.parts[0].scales = find_scales(checkpoint, codes));
  const auto element = has_type(scales, {"F8_E8M0", "U8"}) ? Element::UE8M0 : float_element(scales);
  if (!element || element == Element::F16 || (is_fp4 && element != Element::UE8M0)) return false;

  const LayerShape& shape = layer.shape;
  const Block counts = scale_counts(layer);
  const Block configured = checkpoint.config().weight_block;
  const auto fail = [&](const std::string& wanted) {
    checkpoint.fail(fmt::format("the scales {} do not fit the weight {}: {}", scales.text(), codes.text(), wanted));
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

void split_into_groups(const Checkpoint& checkpoint, Layer& layer) {
  const std::int64_t groups = checkpoint.config().output_groups;
  if (groups == 0) return;
  if (layer.shape.n % (groups * (layer.format.scales ? layer.format.scales->rows : 1)) != 0) {
    checkpoint.fail(fmt::format("\"o_groups\" is {}, but {} does not fall into so many groups of whole blocks", groups,
                                layer.parts[0].codes->text()));
  }
  layer.stack = Layer::Stack::Groups;
  layer.shape = {groups, layer.shape.n / groups, layer.shape.k};
}

/// GGUF keeps the name of an up projection for one that has the gate's rows too, as in Phi-3 and GLM.
bool holds_its_gate(const Checkpoint& checkpoint, const Layer& up) {
  const auto gate = gate_name(up.name()), down = down_name(up.name());
  if (!gate || !down || checkpoint.find(*gate)) return false;
  const StoredTensor* const tensor = checkpoint.find(*down);
  return tensor && tensor->rank == up.parts[0].codes->rank && up.shape.n == 2 * tensor->shape[tensor->rank - 1];
}

void read_bias(const Checkpoint& checkpoint, Layer& layer) {
  const auto name = bias_name(layer.name());
  const StoredTensor* const bias = name ? checkpoint.find(*name) : nullptr;
  if (!bias || !float_element(*bias)) return;
  const auto values = static_cast<std::int64_t>(bias->bytes) / bias->type->block_bytes;
  if (values != layer.shape.matrices * layer.shape.n) {
    const bool fits_columns = values == layer.shape.matrices * layer.shape.k;
    checkpoint.fail(fmt::format(
        "the bias {} does not fit the weight {}{}", bias->text(), layer.parts[0].codes->text(),
        fits_columns
            ? ", which looks transposed, as in Transformers' GPT-2; store it as [n, k], with a row for each output"
            : ""));
  }
  layer.parts[0].bias = bias;
}

bool gives_logits(const StoredTensor& tensor) { return tensor.rank == 2 && role_of(tensor.name) == Role::Logits; }

}  // namespace

WeightReader::WeightReader(const Checkpoint& checkpoint)
    : checkpoint_(checkpoint),
      embedding_is_tied_(checkpoint.config().may_tie_embedding &&
                         std::ranges::none_of(checkpoint.tensors(), gives_logits)) {}

std::variant<Layer, std::string> WeightReader::read(const StoredTensor& tensor) const {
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

  if (!read_shape(checkpoint_, layer)) return "neither a matrix nor a known stack of matrices";
  if (layer.format.scales && !read_scales(checkpoint_, layer)) {
    return "no kernel takes its type with that of its scales";
  }
  if (layer.stack == Layer::Stack::None && hides_groups(tensor.name)) split_into_groups(checkpoint_, layer);
  if (checkpoint_.is_in_gguf() && holds_its_gate(checkpoint_, layer)) layer.role = Role::GateAndUp;
  read_bias(checkpoint_, layer);
  return layer;
}

}  // namespace ptxgen::generator
