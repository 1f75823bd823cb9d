#include "generator/import/model_spec.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "generator/import/kernel_keys.hpp"
#include "generator/import/name_text.hpp"
#include "generator/import/ranks.hpp"
#include "generator/spec/spec.hpp"
#include "runtime/model/manifest.hpp"

namespace ptxgen::generator {
namespace {

using model::Element;
using Stack = Layer::Stack;

// Below what a spec may have, so that users can add to it.
constexpr std::size_t kMaxShapes = 10'000;
constexpr std::size_t kMaxTextBytes = 48 << 20;
static_assert(kMaxTextBytes <= kMaxSpecBytes);

/// The lines before the kernels, which hold the hash of all that follows.
std::string head_for(std::string_view body) {
  return fmt::format("{{\n  \"version\": 1,\n  \"import_hash\": \"{:016x}\",\n", model::content_hash(body));
}

/// The gate that this up projection may be fused with, or nothing. A limit beside DeepSeek's names, with no sign of
/// another formula, shows SwiGLU whatever the options.
std::string_view formula_of(const Layer& up, const ImportOptions& options) {
  const Tower& tower = *up.tower;
  if (tower.swiglu_limit && tower.other_gate.empty() && takes_swiglu_limit(up.name())) return "swiglu";
  return options.fuse ? tower.plain_gate() : "";
}

class KernelMerger {
 public:
  KernelMerger(const Checkpoint& checkpoint, const ImportOptions& options, ModelSpec& spec)
      : checkpoint_(checkpoint), options_(options), spec_(spec) {}

  void add(const Layer& layer, const Layer* gate, const LayerShape& shape) {
    const model::WeightFormat format = format_for(layer, gate != nullptr);
    const Element input = input_for(format.kind);
    ImportedKernel kernel = describe(layer, gate != nullptr, shape, format, input);
    quantizers_.add(format, input, options_.max_m * inputs_of_a_token(layer, shape), shape.k);
    merge(std::move(kernel), gate ? std::vector{gate, &layer} : std::vector{&layer});
  }

  /// Whether these layers take the same type of x, and one that a set of linears has.
  bool can_join(const std::vector<const Layer*>& layers) const {
    return options_.input != Element::E4M3 && std::ranges::all_of(layers, [&](const Layer* layer) {
             return takes_input(layer->format.kind, options_.input);
           });
  }

  void add_set(const std::vector<const Layer*>& layers, const Ranks& ranks) {
    const std::int64_t k = layers.front()->shape.k;
    std::string name = "qkv";
    std::vector<std::string> parts;
    for (const Layer* layer : layers) {
      // Heads have equal shares.
      const std::int64_t n = ranks.shapes_of(*layer, options_.ranks).front().n;
      const std::string_view weight = info(layer->format.kind).name;
      name += fmt::format("_{}_{}", weight, n);
      parts.push_back(fmt::format(R"({{"weight": "{}", "n": {}{}{}}})", weight, n, format_keys(layer->format, k),
                                  layer->has_bias() ? R"(, "bias": true)" : ""));
      quantizers_.add(layer->format, options_.input, options_.max_m, k);
    }
    merge({fmt::format("{}x{}", name, k), "linears",
           fmt::format(R"({}, "parts": [{}])", keys_of_x(k, options_.input), fmt::join(parts, ", "))},
          layers);
  }

  std::vector<ImportedKernel> quantizers() const { return quantizers_.kernels(); }

 private:
  void merge(ImportedKernel kernel, const std::vector<const Layer*>& served) {
    const auto [place, is_new] = index_of_keys_.try_emplace(kernel.keys, spec_.kernels.size());
    if (is_new) {
      if (const int uses = ++uses_of_name_[kernel.name]; uses > 1) kernel.name += fmt::format("_{}", uses);
      spec_.kernels.push_back(std::move(kernel));
    }
    for (const Layer* layer : served) {
      for (const Layer::Part& part : layer->parts) spec_.kernels[place->second].tensors.push_back(part.codes);
    }
  }

  std::string keys_of_x(std::int64_t k, Element input) const {
    std::string keys =
        fmt::format(R"("k": {}, "m": {{"max": {}}}, "input": "{}")", k, options_.max_m, info(input).name);
    if (!options_.precision.empty()) keys += fmt::format(R"(, "precision": "{}")", options_.precision);
    return keys;
  }

  /// A checkpoint with one scale for w and one for x was calibrated for their product, which is fp8's alpha.
  model::WeightFormat format_for(const Layer& layer, bool gated) {
    if (options_.input != Element::E4M3 || !layer.has_static_input || !layer.fits_fp8() || gated) return layer.format;
    spec_.notes.emplace(
        "where a weight has an input_scale, quantise x with that, and give fp8 its product with the weight's scale as "
        "alpha");
    return model::default_format(model::WeightKind::Fp8);
  }

  std::int64_t inputs_of_a_token(const Layer& layer, const LayerShape& shape) {
    if (layer.stack == Stack::Experts) return layer.role == Role::Down ? top_k_for(layer) : 1;
    return shape.matrices;
  }

  /// The name has nothing of the tensors' names, so it is an identifier, and the same for any model with such a layer.
  ImportedKernel describe(const Layer& layer, bool gated, const LayerShape& shape, const model::WeightFormat& format,
                          Element input) {
    const std::string_view weight = info(format.kind).name;
    std::string name = fmt::format("{}_{}x{}", weight, shape.n, shape.k);
    std::string keys = fmt::format(R"("weight": "{}", "n": {}, {})", weight, shape.n, keys_of_x(shape.k, input));
    keys += format_keys(format, shape.k);
    if (layer.stack == Stack::Experts) {
      name += layer.role == Role::Down ? "_experts_down" : "_experts";
      keys += fmt::format(R"(, "experts": {}, "top_k": {})", shape.matrices, top_k_for(layer));
      if (layer.role == Role::Down) keys += R"(, "input_per_expert": true)";
    } else if (layer.stack == Stack::Groups) {
      name += "_groups";
      keys += fmt::format(R"(, "groups": {})", shape.matrices);
    } else if (hides_groups(layer.name())) {
      spec_.notes.emplace("no config.json gives \"o_groups\", so wo_a is taken as one matrix, not as a grouped linear");
    }
    if (layer.has_bias()) {
      name += "_bias";
      keys += R"(, "bias": true)";
    }
    if (gated) {
      name += fmt::format("_{}", formula_of(layer, options_));
      keys += fmt::format(R"(, "gate": "{}")", formula_of(layer, options_));
      // DeepSeek's code takes 0 for no limit.
      if (const float limit = layer.tower->swiglu_limit.value_or(0); limit > 0)
        keys += fmt::format(R"(, "limit": {})", limit);
    }
    return {name, "linear", keys};
  }

  Element input_for(model::WeightKind kind) {
    if (takes_input(kind, options_.input)) return options_.input;
    const Element codes = info(kind).codes, input = is_linear_float(codes) ? codes : Element::BF16;
    spec_.notes.insert(fmt::format("{} weights take no {} input, so their kernels take {}", info(kind).name,
                                   info(options_.input).name, info(input).name));
    return input;
  }

  std::int64_t top_k_for(const Layer& layer) {
    const std::set<std::int64_t> stated = layer.tower->top_k.in(layer.number());
    if (!options_.top_k && stated.size() != 1) {
      checkpoint_.fail(fmt::format("{} how many of the experts {} a token takes; give their top_k with --top-k",
                                   stated.empty() ? "no config or metadata says" : "the config's keys disagree on",
                                   layer.shown_name()));
    }
    const std::int64_t top_k = options_.top_k ? *options_.top_k : *stated.begin();
    if (!stated.empty() && !stated.contains(top_k)) {
      spec_.notes.insert(
          fmt::format("--top-k overrides the model's own top_k of {}, so verify --model will object", *stated.begin()));
    }
    if (top_k > layer.shape.matrices) {
      checkpoint_.fail_missing(fmt::format("a token takes {} experts, but {} has only {}", top_k, shown(layer.name()),
                                           layer.shape.matrices));
    }
    return top_k;
  }

  const Checkpoint& checkpoint_;
  const ImportOptions& options_;
  ModelSpec& spec_;
  std::map<std::string, std::size_t> index_of_keys_;
  std::map<std::string, int> uses_of_name_;
  Quantizers quantizers_;
};

/// A line for each kernel's keys, and its tensors on full lines below.
void print_spec(const std::vector<ImportedKernel>& kernels, const std::function<void(std::string_view)>& print) {
  constexpr std::size_t kWidth = 120;
  print("  \"kernels\": [\n");
  for (const ImportedKernel& kernel : kernels) {
    const std::string end = &kernel == &kernels.back() ? "}\n" : "},\n";
    print(fmt::format("    {{{}{}", kernel.members(), kernel.tensors.empty() ? end : ",\n"));
    if (kernel.tensors.empty()) continue;
    std::string line = "     \"tensors\": [";
    for (const StoredTensor* const& tensor : kernel.tensors) {
      const std::string item = json_string(tensor->name);
      if (&tensor != kernel.tensors.data()) {
        const bool is_full = line.size() + item.size() + std::string_view{", ]},"}.size() > kWidth;
        if (is_full) print(std::exchange(line, "") + ",\n");
        line += is_full ? "                 " : ", ";
      }
      line += item;
    }
    print(line.append("]").append(end));
  }
  print("  ]\n}\n");
}

std::string write_spec(const Checkpoint& checkpoint, const std::vector<ImportedKernel>& kernels) {
  std::string body;
  print_spec(kernels, [&](std::string_view piece) {
    if (body.append(piece).size() <= kMaxTextBytes) return;
    checkpoint.fail(fmt::format("its spec would be larger than the limit of {} MiB", kMaxTextBytes >> 20));
  });
  return head_for(body) + body;
}

}  // namespace

std::string ImportedKernel::members() const { return fmt::format(R"("name": "{}", "op": "{}", {})", name, op, keys); }

ModelSpec make_spec(const Checkpoint& checkpoint, const Layers& layers, const ImportOptions& options) {
  ModelSpec spec;
  KernelMerger merger{checkpoint, options, spec};
  const Ranks ranks{checkpoint, layers};
  const auto gate_of = [&](const Layer& layer) {
    return formula_of(layer, options).empty() ? nullptr : find_gate(layers, layer);
  };
  std::set<const Layer*> taken;
  for (const Layer& layer : layers) {
    taken.insert(gate_of(layer));
    std::vector<const Layer*> set = options.fuse ? find_keys_and_values(layers, layer) : std::vector<const Layer*>{};
    set.insert(set.begin(), &layer);
    if (set.size() == 1 || !merger.can_join(set)) continue;
    merger.add_set(set, ranks);
    taken.insert(set.begin(), set.end());
  }
  for (const Layer& layer : layers) {
    if (taken.contains(&layer)) continue;
    const std::vector<LayerShape> shapes = ranks.shapes_of(layer, options.ranks);
    for (const LayerShape& shape : shapes) merger.add(layer, gate_of(layer), shape);
    if (shapes.size() > 1) {
      spec.notes.insert(
          fmt::format("{} has no equal shares on block boundaries, so the first ranks take more, and each "
                      "share has a kernel",
                      layer.text()));
    }
    // Shapes that differ have a note each, even if their shares are the same.
    if (std::max(spec.kernels.size(), spec.notes.size()) > kMaxShapes) {
      checkpoint.fail(fmt::format("more than the limit of {} kernels or shapes of layers", kMaxShapes));
    }
  }
  for (ImportedKernel& kernel : merger.quantizers()) spec.kernels.push_back(std::move(kernel));
  spec.text = write_spec(checkpoint, spec.kernels);
  return spec;
}

bool is_as_imported(std::string_view text) {
  const std::size_t head_bytes = head_for("").size();
  return text.size() > head_bytes && text.starts_with(head_for(text.substr(head_bytes)));
}

}  // namespace ptxgen::generator
