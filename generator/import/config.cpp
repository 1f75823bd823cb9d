#include "generator/import/config.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "generator/import/model_file.hpp"
#include "generator/import/name_text.hpp"
#include "generator/text.hpp"
#include "runtime/model/weight_format.hpp"

namespace ptxgen::generator {
namespace {

// These bound the time of an import, which tries each layer with every tower and every pair of its counts.
constexpr std::size_t kMaxTowers = 256;
constexpr std::size_t kMaxListsOfOneMeaning = 32;

/// The experts that a token takes. A bare top_k is for sampling, and topk_group counts groups of experts.
bool is_top_k(std::string_view key) {
  if (contains_any(key, {"group", "shared", "norm", "scal", "weight", "prob", "first", "param"})) return false;
  const bool is_of_experts = contains_any(key, {"expert", "moe", "rout"});
  return is_of_experts && (key.ends_with("_k") || contains_any(key, {"top_k", "topk", "top_n", "per_tok", "activated",
                                                                     "active", "used", "select", "chosen"}));
}

Counts Tower::* head_count_of(std::string_view key) {
  if (key.ends_with("nope_head_dim")) return &Tower::unrotated_sizes;
  if (contains_any(key, {"head_dim", "head_size", "d_head", "dim_head", "key_length", "value_length", "kv_channels"}) ||
      key == "d_kv") {
    return key.ends_with("heads") ? nullptr : &Tower::head_sizes;
  }
  if (contains_any(key, {"query_group", "attention_groups"})) return &Tower::key_heads;
  if (!key.ends_with("heads") && !contains_any(key, {"head_count", "n_head", "num_head"})) return nullptr;
  return contains_any(key, {"key_value", "kv"}) ? &Tower::key_heads : &Tower::heads;
}

Counts Tower::* count_of(std::string_view key) {
  if (is_top_k(key)) return &Tower::top_k;
  if (is_among(last_word(key), {"num_experts", "n_experts", "num_local_experts", "n_routed_experts", "n_local_experts",
                                "num_routed_experts", "moe_num_experts", "num_moe_experts", "expert_count"})) {
    return &Tower::experts;
  }
  if (key == "o_groups") return &Tower::output_groups;
  if (is_among(key, {"hidden_size", "d_model", "n_embd", "dim", "embed_dim", "model_dim", "embedding_length"})) {
    return &Tower::hidden_sizes;
  }
  if (contains_any(key, {"intermediate", "inter_dim", "feed_forward_length", "ffn_hidden", "ffn_dim", "hidden_dim"}) ||
      is_among(key, {"d_ff", "n_inner"})) {
    return &Tower::mlp_widths;
  }
  return head_count_of(key);
}

bool is_activation(std::string_view key) {
  return is_among(last_word(key), {"hidden_act", "hidden_activation", "activation", "activation_function", "act_fn",
                                   "activation_type", "mlp_hidden_act", "moe_act", "moe_activation"});
}

bool is_gate_option(std::string_view key) {
  return contains_any(key, {"glu_", "act_alpha", "activation_alpha", "activation_sparsity", "mlp_multiplier"});
}

std::string_view gate_of(const std::string& activation) {
  if (is_among(activation, {"silu", "swish", "swiglu"})) return "swiglu";
  return is_among(activation, {"gelu_pytorch_tanh", "gelu_new", "gelu_tanh"}) ? "geglu" : "";
}

bool is_count(double number) { return number >= 0 && number <= model::kMaxLinearSize && number == std::floor(number); }

class TowerReader {
 public:
  TowerReader(const std::filesystem::path& file, Tower& tower) : file_(file), tower_(tower) {}

  void read(const std::string& key, const Setting& setting) {
    if (const auto counts = count_of(key)) {
      read_counts(key, setting, counts);
    } else if (is_gate_option(key)) {
      read_gate_option(key, setting);
      tower_.gates.insert("");
    } else if (is_activation(key)) {
      tower_.gates.insert(gate_of(lower_case(setting.text)));
      if (is_among(lower_case(setting.text), {"silu", "swish", "swiglu", ""})) return;
      tower_.other_gate = fmt::format("{} is {}", shown(key), shown(setting.text));
    } else if (key == "tie_word_embeddings") {
      tower_.may_tie_embedding = setting.text == "true" || setting.numbers == std::vector{1.0};
    } else if (key == "multi_query" && setting.text == "true") {
      tower_.key_heads.lists.insert({1});
    }
  }

 private:
  void read_counts(const std::string& key, const Setting& setting, Counts Tower::* counts) {
    if (const auto bad = std::ranges::find_if_not(setting.numbers, is_count); bad != setting.numbers.end()) {
      // The rules that go by a key's words also catch keys that hold ratios, or -1 for "unused".
      const bool is_sure = counts == &Tower::experts || counts == &Tower::output_groups ||
                           is_among(key, {"num_experts_per_tok", "expert_used_count", "num_attention_heads",
                                          "num_key_value_heads", "attention.head_count", "attention.head_count_kv"});
      if (!is_sure) return;
      fail_in(file_, fmt::format("{} has {}; expected a whole number from 0 to 2^31 - 1", shown(key), *bad));
    }
    if (setting.numbers.empty()) return;
    auto& lists = (tower_.*counts).lists;
    lists.emplace(setting.numbers.begin(), setting.numbers.end());
    if (lists.size() > kMaxListsOfOneMeaning) {
      fail_in(file_, fmt::format("more than the limit of {} settings like {}", kMaxListsOfOneMeaning, shown(key)));
    }
    tower_.states_head_size |= is_among(key, {"head_dim", "attention.key_length"});
  }

  void read_gate_option(const std::string& key, const Setting& setting) {
    const std::vector<double>& numbers = setting.numbers;
    if (contains_any(key, {"limit", "clamp"})) {
      if (key == "swiglu_limit" &&
          (!setting.text.empty() || std::ranges::any_of(numbers, [](double n) { return n < 0 || n >= 0x1p127; }))) {
        fail_in(file_, "\"swiglu_limit\" must be finite, and not negative");
      }
      // A list, or a second key, gives some gates a limit of their own.
      const bool is_for_all = key == "swiglu_limit" && numbers.size() == 1 && !has_limit_;
      tower_.swiglu_limit = is_for_all ? std::optional{static_cast<float>(numbers[0])} : std::nullopt;
      has_limit_ = true;
      return;
    }
    const double neutral = contains_any(key, {"alpha"}) ? 1 : 0;
    if (!contains_any(key, {"alpha", "beta", "offset", "bias", "shift"})) return;
    if (numbers.empty() || numbers == std::vector{neutral}) return;
    tower_.other_gate = fmt::format("{} is {}", shown(key), numbers[0]);
  }

  const std::filesystem::path& file_;
  Tower& tower_;
  bool has_limit_ = false;
};

bool has_sizes(const Tower& tower) {
  return !tower.hidden_sizes.lists.empty() || !tower.heads.lists.empty() || !tower.top_k.lists.empty();
}

std::string_view modality_in(const auto& words) {
  for (const std::string_view word : words) {
    if (const std::string_view modality = modality_of(word); !modality.empty()) return modality;
  }
  return {};
}

}  // namespace

bool is_tower_setting(std::string_view key) {
  return count_of(key) || is_gate_option(key) || is_activation(key) ||
         is_among(key, {"tie_word_embeddings", "multi_query"});
}

std::string_view modality_of(std::string_view word) {
  if (contains_any(word, {"vision", "visual", "image"}) || is_among(word, {"vit", "vpm"})) return "vision";
  return contains_any(word, {"audio", "speech"}) ? "audio" : "";
}

std::set<std::int64_t> Counts::in(std::optional<std::int64_t> layer) const {
  std::set<std::int64_t> counts;
  for (const std::vector<std::int64_t>& list : lists) {
    if (layer && *layer < std::ssize(list)) {
      counts.insert(list[*layer]);
    } else {
      counts.insert(list.begin(), list.end());
    }
  }
  counts.erase(0);
  return counts;
}

std::int64_t Counts::settled(std::optional<std::int64_t> layer) const {
  const std::set<std::int64_t> counts = in(layer);
  return counts.size() == 1 ? *counts.begin() : 0;
}

bool Quantization::has(const std::string& key, const std::string& value) const {
  const auto values = traits.find(key);
  return values != traits.end() && values->second.contains(value);
}

bool Quantization::is_by(std::string_view method) const {
  if (traits.contains("quant_method")) return has("quant_method", std::string{method});
  return (method == "gptq" && traits.contains("desc_act")) || (method == "awq" && traits.contains("w_bit"));
}

std::string Quantization::text() const {
  std::vector<std::string> parts;
  for (const auto& [key, values] : traits) {
    for (const std::string& value : values) parts.push_back(fmt::format("{} {}", key, shown(value)));
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

ModelConfig::ModelConfig(const TowerSettings& settings, const std::filesystem::path& file) {
  if (settings.size() > kMaxTowers) fail_in(file, fmt::format("more than the limit of {} nested configs", kMaxTowers));
  for (const auto& [path, keys] : settings) {
    Tower& tower = towers_[path];
    TowerReader reader{file, tower};
    for (const auto& [key, setting] : keys) reader.read(key, setting);
    hidden_sizes_.merge(tower.hidden_sizes.in());
  }
}

const Tower& ModelConfig::tower_of(std::string_view tensor) const {
  std::vector<std::string_view> words = split_words(tensor, ".");
  // GGUF's names for the tensors of these towers.
  if (words.size() > 1 && is_among(words[0], {"v", "a"})) words[0] = words[0] == "v" ? "vision" : "audio";
  const std::string_view modality = modality_in(words);
  const auto is_in_name = [&](const std::string& step) { return step == modality || contains_any(tensor, {step}); };

  // The longest path that the name bears out; or else the only tower of its kind with sizes, whatever that is called.
  const Tower *named = nullptr, *sized = nullptr;
  std::size_t longest = 0, sized_towers = 0;
  for (const auto& [path, tower] : towers_) {
    if (modality_in(path) != modality) continue;
    if (has_sizes(tower)) {
      sized = &tower;
      ++sized_towers;
    }
    if (path.size() < longest || !std::ranges::all_of(path, is_in_name)) continue;
    named = &tower;
    longest = path.size();
  }
  if (sized_towers == 1 && !(named && has_sizes(*named))) return *sized;
  static const Tower unstated;
  return named ? *named : unstated;
}

}  // namespace ptxgen::generator
