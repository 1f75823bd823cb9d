#include "generator/import/naming.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "generator/import/name_text.hpp"

namespace ptxgen::generator {
namespace {

bool is_number(std::string_view word) {
  constexpr std::size_t kMostDigits = 9;
  return !word.empty() && word.size() <= kMostDigits && word.find_first_not_of("0123456789") == std::string_view::npos;
}

/// What a weight's name shares with those of its scales and its bias.
std::string_view stem_of(std::string_view name) {
  return without_ending(name, {".weight", ".qweight", ".weight_packed", "_weight.blocks", "_blocks", "_weight"});
}

std::optional<std::string_view> first_number(std::string_view name) {
  const std::vector<std::string_view> words = split_words(name, ".");
  const auto number = std::ranges::find_if(words, is_number);
  return number == words.end() ? std::nullopt : std::optional{*number};
}

bool is_experts_word(std::string_view word) {
  return (word.ends_with("experts") || word.ends_with("exps")) && !contains_any(word, {"shared"});
}

/// "embed_positions" is a table, but "embedding_projection" and "x_embedder" are linears that make embeddings.
bool names_a_table(std::string_view leaf) {
  if (contains_any(leaf, {"proj", "linear", "dense", "fc", "mlp"})) return false;
  if (leaf.ends_with("_embedder")) return contains_any(leaf, {"token", "word", "pos"});
  return contains_any(leaf, {"embd", "embed", "codebook"}) || leaf.ends_with("_emb") ||
         is_among(leaf, {"emb", "wpe", "token_types"});
}

/// The word that says what a tensor does: "ffn_up" of "blk.0.ffn_up_exps.weight", and of "blk.0.ffn_up.7.weight".
std::string_view leaf_of(std::string_view name) {
  std::string_view stem = stem_of(name);
  if (is_number(last_word(stem))) stem = stem.substr(0, stem.rfind('.'));
  return without_ending(last_word(stem), {"_exps", "_shexp"});
}

}  // namespace

Role role_of(std::string_view name) {
  const std::string_view leaf = leaf_of(name);
  if (is_among(leaf, {"attn_q", "attn_q_b", "attn_kv_b", "attn_k_b", "attn_v_b", "q_proj", "q_b_proj", "kv_b_proj",
                      "wq", "wq_b", "wkv_b", "wo_a", "weights_proj"})) {
    return Role::PerHead;
  }
  if (is_among(leaf, {"attn_k", "attn_v", "k_proj", "v_proj", "wk", "wv"})) {
    return contains_any(name, {"indexer."}) ? Role::Other : Role::KeyValue;
  }
  if (is_among(leaf, {"attn_qkv", "qkv_proj", "qkv"})) return Role::QueryKeyValue;
  if (is_among(leaf, {"attn_output", "o_proj", "out_proj", "out", "wo", "wo_b"})) {
    return is_of_experts(name) ? Role::Down : Role::AttentionOutput;
  }
  if (leaf == "proj" && stem_of(name).ends_with("attn.proj")) return Role::AttentionOutput;
  if (is_among(leaf, {"ffn_gate", "ffn_up", "gate_proj", "up_proj", "w1", "w3", "fc1"})) return Role::Up;
  if (is_among(leaf, {"ffn_gate_up", "gate_up_proj", "mlp1"})) return Role::GateAndUp;
  if (is_among(leaf, {"ffn_down", "down_proj", "w2", "mlp2", "fc2"})) return Role::Down;
  if (is_among(leaf, {"output", "lm_head", "head", "unembedding", "embed_out"})) return Role::Logits;
  if (is_among(leaf, {"token_embd", "embed_tokens", "tok_embeddings", "embed", "embedding", "wte", "shared"})) {
    return Role::TokenEmbedding;
  }
  if (names_a_table(leaf)) return Role::Table;
  if (contains_any(leaf, {"norm"}) || leaf.ends_with("bias")) return Role::NotLinear;
  return is_among(leaf, {"ape", "A_log", "ssm_a"}) ? Role::NotLinear : Role::Other;
}

bool is_in_mlp(Role role) { return role == Role::Up || role == Role::GateAndUp || role == Role::Down; }

bool is_of_experts(std::string_view name) {
  return std::ranges::any_of(split_words(name, "."), is_experts_word) && !contains_any(name, {".shared"});
}

bool stacks_heads(std::string_view name) { return is_among(leaf_of(name), {"attn_k_b", "attn_v_b"}); }

bool hides_groups(std::string_view name) { return leaf_of(name) == "wo_a"; }

bool follows_groups(std::string_view name) { return leaf_of(name) == "wo_b"; }

bool weighs_heads(std::string_view name) { return leaf_of(name) == "weights_proj"; }

bool is_convolution(std::string_view name) { return contains_any(leaf_of(name), {"conv"}); }

bool is_lookup(std::string_view name) {
  return !contains_any(last_word(name), {"proj"}) &&
         std::ranges::any_of(split_words(last_word(name), "_"), [](std::string_view word) {
           return is_among(word, {"pos", "position", "positional", "table", "token", "tokens", "bias", "biases", "mask",
                                  "cache", "cached", "freqs", "latents", "queries"});
         });
}

bool adds_its_bias(std::string_view name) { return !name.ends_with("ffn.gate.weight"); }

std::optional<std::string> gate_name(std::string_view name) {
  constexpr auto kPairs = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"w3", "w1"}, {"up_proj", "gate_proj"}, {"ffn_up", "ffn_gate"}});
  const std::string_view leaf = leaf_of(name);
  for (const auto& [up, gate] : kPairs) {
    if (leaf == up) return std::string{name}.replace(leaf.data() - name.data(), leaf.size(), gate);
  }
  return std::nullopt;
}

std::optional<std::string> down_name(std::string_view name) {
  const std::string_view leaf = leaf_of(name);
  if (leaf != "ffn_up") return std::nullopt;
  return std::string{name}.replace(leaf.data() - name.data(), leaf.size(), "ffn_down");
}

std::vector<std::string> key_and_value_names(std::string_view name) {
  const std::string_view leaf = leaf_of(name);
  const std::size_t start = leaf.data() - name.data();
  const std::string_view before = name.substr(0, start);
  const bool is_query = (leaf == "attn_q" && before.starts_with("blk.")) ||
                        (leaf == "q_proj" && before.ends_with("self_attn.")) ||
                        (leaf == "wq" && before.ends_with(".attention."));
  if (!is_query) return {};
  std::vector<std::string> names(2, std::string{name});
  names[0][start + leaf.find('q')] = 'k';
  names[1][start + leaf.find('q')] = 'v';
  return names;
}

bool takes_swiglu_limit(std::string_view name) { return leaf_of(name) == "w3"; }

std::optional<ExpertName> expert_name(std::string_view name) {
  std::string_view previous;
  for (std::size_t at = 0, dot = 0; (dot = name.find('.', at)) != std::string_view::npos; at = dot + 1) {
    const std::string_view word = name.substr(at, dot - at);
    // Switch Transformers have "experts.expert_7".
    const std::string_view number = word.substr(word.starts_with("expert_") ? word.find('_') + 1 : 0);
    if (is_number(number) && (is_experts_word(previous) || is_among(previous, {"ffn_gate", "ffn_up", "ffn_down"}))) {
      return ExpertName{name.substr(0, dot - number.size()), std::stoll(std::string{number}), name.substr(dot)};
    }
    previous = word;
  }
  return std::nullopt;
}

std::optional<std::int64_t> layer_number(std::string_view name) {
  const auto number = first_number(name);
  return number ? std::optional<std::int64_t>{std::stoll(std::string{*number})} : std::nullopt;
}

std::string_view block_name(std::string_view name) {
  const auto number = first_number(name);
  return number ? name.substr(0, number->data() + number->size() - name.data()) : mlp_of(name);
}

std::string_view mlp_of(std::string_view name) {
  const std::string_view before_leaf = name.substr(0, leaf_of(name).data() - name.data());
  const auto expert = expert_name(name);
  return expert ? before_leaf.substr(0, expert->before.size()) : before_leaf;
}

bool is_in_draft_layer(std::string_view name) { return name.starts_with("mtp."); }

}  // namespace ptxgen::generator
