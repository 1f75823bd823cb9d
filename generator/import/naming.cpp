#include "generator/import/naming.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace ptxgen::generator {
namespace {

using Names = std::initializer_list<std::string_view>;

bool is_among(std::string_view word, Names words) { return std::ranges::count(words, word) != 0; }
bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

bool is_number(std::string_view word) {
  constexpr std::size_t kMostDigits = 9;
  return !word.empty() && word.size() <= kMostDigits && word.find_first_not_of("0123456789") == std::string_view::npos;
}

std::string_view without(std::string_view text, Names endings) {
  for (const std::string_view ending : endings) {
    if (text.ends_with(ending)) return text.substr(0, text.size() - ending.size());
  }
  return text;
}

std::string_view last_word(std::string_view name) { return name.substr(name.rfind('.') + 1); }

/// What a weight's name shares with those of its scales and its bias.
std::string_view stem_of(std::string_view name) { return without(name, {".weight", "_weight.blocks", "_blocks"}); }

/// The word that says what a tensor does: "ffn_up" of "blk.0.ffn_up_exps.weight", and of "blk.0.ffn_up.7.weight".
std::string_view leaf_of(std::string_view name) {
  std::string_view stem = stem_of(name);
  if (is_number(last_word(stem))) stem = stem.substr(0, stem.rfind('.'));
  return without(last_word(stem), {"_exps", "_shexp"});
}

}  // namespace

Role role_of(std::string_view name) {
  const std::string_view leaf = leaf_of(name);
  if (is_among(leaf, {"attn_q", "attn_q_b", "attn_kv_b", "attn_k_b", "attn_v_b", "q_proj", "q_b_proj", "kv_b_proj",
                      "wq", "wq_b", "wkv_b", "wo_a", "weights_proj"})) {
    return Role::PerHead;
  }
  if (is_among(leaf, {"attn_k", "attn_v", "k_proj", "v_proj", "wk", "wv"})) {
    return contains(name, "indexer.") ? Role::Other : Role::KeyValue;
  }
  if (is_among(leaf, {"attn_qkv", "qkv_proj", "qkv"})) return Role::QueryKeyValue;
  if (is_among(leaf, {"attn_output", "o_proj", "out_proj", "out", "wo", "wo_b"})) return Role::AttentionOutput;
  if (is_among(leaf, {"ffn_gate", "ffn_up", "gate_proj", "up_proj", "w1", "w3", "fc1"})) return Role::Up;
  if (is_among(leaf, {"ffn_gate_up", "gate_up_proj", "mlp1"})) return Role::GateAndUp;
  if (is_among(leaf, {"ffn_down", "down_proj", "w2", "mlp2", "fc2"})) return Role::Down;
  if (is_among(leaf, {"output", "lm_head", "head", "unembedding", "embed_out"})) return Role::Logits;
  if (is_among(leaf, {"token_embd", "embed_tokens", "tok_embeddings", "embed", "embedding", "wte"})) {
    return Role::TokenEmbedding;
  }
  if (contains(leaf, "embd") || contains(leaf, "embed") || leaf == "wpe") return Role::Table;
  if (contains(leaf, "norm") || contains(leaf, "conv") || leaf.ends_with("bias")) return Role::NotLinear;
  return is_among(leaf, {"ape", "A_log", "ssm_a"}) ? Role::NotLinear : Role::Other;
}

bool stacks_experts(std::string_view name) {
  // Transformers' bare "experts.down_proj" is [k, n] in some models and [n, k] in others.
  return is_in_blocks(name) || (name.ends_with(".weight") && (contains(name, "exps") || contains(name, "experts")));
}

bool stacks_heads(std::string_view name) { return is_among(leaf_of(name), {"attn_k_b", "attn_v_b"}); }

bool hides_groups(std::string_view name) { return leaf_of(name) == "wo_a"; }

bool is_in_blocks(std::string_view name) { return name.ends_with("_blocks") || name.ends_with(".blocks"); }

bool is_scales(std::string_view name) { return without(name, {"scale", "scales", "scale_inv"}) != name; }

std::vector<std::string> scale_names(std::string_view name) {
  if (is_in_blocks(name)) return {std::string{without(name, {"blocks"})} + "scales"};
  const std::string stem{stem_of(name)};
  return {stem + ".scale", stem + ".weight_scale_inv", stem + ".weight_scale"};
}

std::optional<std::string> bias_name(std::string_view name) {
  // DeepSeek's router has a "bias" that only ranks the experts, after the scoring function.
  if (name.ends_with("ffn.gate.weight")) return std::nullopt;
  return std::string{stem_of(name)} + (is_in_blocks(name) ? "_bias" : ".bias");
}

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

bool takes_swiglu_limit(std::string_view name) { return leaf_of(name) == "w3"; }

std::optional<ExpertName> expert_name(std::string_view name) {
  std::string_view previous;
  for (std::size_t at = 0, dot = 0; (dot = name.find('.', at)) != std::string_view::npos; at = dot + 1) {
    const std::string_view word = name.substr(at, dot - at);
    if (is_number(word) && is_among(previous, {"experts", "ffn_gate", "ffn_up", "ffn_down"})) {
      return ExpertName{name.substr(0, at), std::stoll(std::string{word}), name.substr(dot)};
    }
    previous = word;
  }
  return std::nullopt;
}

std::string_view mlp_of(std::string_view name) {
  const std::string_view before_leaf = name.substr(0, leaf_of(name).data() - name.data());
  const auto expert = expert_name(name);
  return expert ? before_leaf.substr(0, expert->before.size()) : before_leaf;
}

bool is_in_draft_layer(std::string_view name) { return name.starts_with("mtp."); }

}  // namespace ptxgen::generator
