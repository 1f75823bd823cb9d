#include <algorithm>

#include "integrations/ggml/translate/copies.hpp"
#include "integrations/ggml/translate/limits.hpp"
#include "integrations/ggml/translate/operations.hpp"

namespace ptxgen::ggml {
namespace {

constexpr std::int64_t kMostSequences = 256, kMostHeads = 512;

/// Whether each row holds its heads in order, and sequences begin at whole rows.
bool lies_by_rows(const Array& cache) {
  const auto [head_dim, heads, rows, sequences] = cache.extents;
  return cache.stride(0) == 1 && cache.stride(1) >= head_dim && cache.stride(2) >= heads * cache.stride(1) &&
         (sequences == 1 || (cache.stride(3) > 0 && cache.stride(3) % cache.stride(2) == 0));
}

/// A cache with room for several sequences gets one kernel, however many a batch has.
void add_cache(Step& step, Call& call, Array keys, Array values, std::int64_t most_keys) {
  if (!lies_by_rows(keys) || keys.strides != values.strides) {
    keys = dense(step, keys);
    values = dense(step, values);
  }
  const auto [head_dim, heads, rows, sequences] = keys.extents;
  call.range("n", rows, std::min(most_keys, most_rows(keys.stride(2) * kMostSequences)));
  call.add("kv_heads", heads).choose("cache", keys.type);
  call.add("cache_strides", fmt::format("[{}, {}]", keys.stride(2), keys.stride(1)));
  const Node whole = keys.tensor ? keys.tensor->view_src : nullptr;
  const bool is_shared = whole && whole->op == GGML_OP_NONE && whole->ne[2] > 1 && whole->nb[2] == keys.strides[3];
  if (sequences > 1 || is_shared)
    call.range("sequences", sequences, kMostSequences).add("sequence_rows", keys.stride(3) / keys.stride(2));
  call.reads("k_cache", keys).reads("v_cache", values);
}

}  // namespace

// ggml's queries, keys and values are [sequences, heads, tokens, head_dim], as views of what has tokens before heads.
Translation translate_attention(Nodes& nodes) {
  const Node node = nodes.take(), mask = node->src[3], sinks = node->src[4], row_lists = node->src[5];
  const auto by_tokens = [&](int operand) { return Array{node->src[operand]}.transposed(1, 2); };
  const Array keys = by_tokens(1), values = by_tokens(2);
  const auto [head_dim, heads, tokens, sequences] = by_tokens(0).extents;
  const float scale = ggml_get_op_params_f32(node, 0), slope = ggml_get_op_params_f32(node, 1);
  const float soft_cap = ggml_get_op_params_f32(node, 2);
  // The mask must fit an operand with every size at its largest.
  const std::int64_t most_keys = std::min(kMostCacheRows, most_rows(most_tokens(tokens) * kMostSequences));
  if (row_lists || slope != 0 || !is_positive(scale) || (soft_cap != 0 && !is_positive(soft_cap)) ||
      (head_dim != 64 && head_dim != 128 && head_dim != 256) || heads > kMostHeads || sequences > kMostSequences ||
      !is_float(node->src[0]->type) || !is_16_bit_float(keys.type) || keys.type != values.type ||
      keys.extents != values.extents || keys.extents[2] > most_keys)
    return std::nullopt;

  Step step;
  Call call{"attention"};
  const Array queries = by_whole_tokens(step, by_tokens(0));
  call.range("m", tokens, most_tokens(tokens)).reads("q", queries);
  call.add("heads", heads).add("head_dim", head_dim).add("q_stride", queries.stride(2));
  call.choose("input", queries.type).choose("output", "f32").add("scale", scale);
  add_cache(step, call, keys, values, most_keys);
  call.choose("mask", mask ? "additive" : "none");
  if (mask) {
    const std::optional<Array> spread =
        Array{mask}.sliced(1, 0, tokens).broadcast({keys.extents[2], tokens, 1, sequences});
    if (!spread) return std::nullopt;
    call.reads("mask", dense(step, *spread));
  }
  if (soft_cap != 0) call.add("soft_cap", soft_cap);
  if (sinks) call.reads("sinks", Array{sinks}).add("sinks", true);
  step.launch(call.writes("y", Array{node}));
  nodes.compute(node);
  return step;
}

}  // namespace ptxgen::ggml
