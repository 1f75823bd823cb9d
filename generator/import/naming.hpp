// What a tensor's name says of it, in the schemes of GGUF, Transformers, DeepSeek and OpenAI.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ptxgen::generator {

enum class Role : std::uint8_t {
  Other,     ///< A linear that no rule below covers, such as a router.
  PerHead,   ///< Its outputs are the attention heads', in turn.
  KeyValue,  ///< Likewise for the heads of keys and values, which may be fewer.
  QueryKeyValue,
  AttentionOutput,
  Up,  ///< Or a gate.
  GateAndUp,
  Down,
  Logits,
  TokenEmbedding,
  Table,      ///< Any other embedding.
  NotLinear,  ///< A parameter that has the shape of a matrix, but multiplies no x.
};

Role role_of(std::string_view name);

bool is_in_mlp(Role role);

/// Whether a word of the name speaks of routed experts.
bool is_of_experts(std::string_view name);

/// The tensor holds a matrix for each head along its first axis.
bool stacks_heads(std::string_view name);

bool is_convolution(std::string_view name);

/// Whether a parameter that is no module's weight is, by its name, only looked up or added.
bool is_lookup(std::string_view name);

/// DeepSeek-V4's `wo_a`, which is stored as one matrix.
bool hides_groups(std::string_view name);

/// Its `wo_b`, whose inputs are those groups' outputs.
bool follows_groups(std::string_view name);

/// Its indexer's projection, with one output for each head.
bool weighs_heads(std::string_view name);

/// DeepSeek's router has a "bias" that only ranks the experts, after the scoring function.
bool adds_its_bias(std::string_view name);

/// From the weight of an up projection to that of its gate.
std::optional<std::string> gate_name(std::string_view name);

/// Likewise to that of its down projection, for GGUF's names alone.
std::optional<std::string> down_name(std::string_view name);

/// From the weight of a decoder's queries to those of the keys and the values that are made from the same x.
std::vector<std::string> key_and_value_names(std::string_view name);

/// Whether it is DeepSeek-V4's name for an up projection.
bool takes_swiglu_limit(std::string_view name);

struct ExpertName {
  std::string_view before;
  std::int64_t number;
  std::string_view after;

  /// With `*` for the number.
  std::string stack() const { return std::string{before}.append("*").append(after); }
};

/// For a tensor that holds one expert's matrix.
std::optional<ExpertName> expert_name(std::string_view name);

/// The first word that is a number.
std::optional<std::int64_t> layer_number(std::string_view name);

/// The start of the name up to that word, which all tensors of one layer of the model share.
std::string_view block_name(std::string_view name);

/// The start of the name, which the projections of one MLP and all its experts share.
std::string_view mlp_of(std::string_view name);

/// DeepSeek's layers that guess further tokens, which may have fewer experts than the others.
bool is_in_draft_layer(std::string_view name);

}  // namespace ptxgen::generator
