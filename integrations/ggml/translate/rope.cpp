// RoPE, with the heads' norms before it and the stores into the cache after it.
#include <algorithm>

#include "integrations/ggml/translate/copies.hpp"
#include "integrations/ggml/translate/limits.hpp"
#include "integrations/ggml/translate/operations.hpp"
#include "integrations/ggml/translate/rows.hpp"

namespace ptxgen::ggml {
namespace {

constexpr std::int64_t kMostHeads = 4096, kMostHeadDim = 512;

/// The indices of a node's parameters.
enum Parameter : std::uint8_t {
  kRotaryDim = 1,
  kMode,
  kFractionalRamp,
  kTrainedLength,
  kTheta,
  kFrequencyScale,
  kYarnShare,
  kMagnitude,
  kBetaFast,
  kBetaSlow,
  kFirstColumn = 15,
};

/// False if the node has settings that `rope` has not.
bool add_angles(Call& call, Node node) {
  const auto whole = [&](Parameter index) { return ggml_get_op_params_i32(node, index); };
  const auto real = [&](Parameter index) { return ggml_get_op_params_f32(node, index); };
  const float factor = 1 / real(kFrequencyScale);
  float magnitude = real(kMagnitude);
  if ((whole(kMode) != GGML_ROPE_TYPE_NORMAL && whole(kMode) != GGML_ROPE_TYPE_NEOX) || whole(kFirstColumn) != 0 ||
      whole(kRotaryDim) < 2 || !is_positive(real(kTheta) - 1) || !is_positive(factor) || factor < 1 ||
      !is_positive(magnitude))
    return false;
  if (real(kYarnShare) != 0) {
    if (real(kYarnShare) != 1 || whole(kFractionalRamp) != 0 || whole(kTrainedLength) < 1 ||
        !is_positive(real(kBetaSlow)) || !(real(kBetaFast) >= real(kBetaSlow)))
      return false;
    call.add("yarn_length", whole(kTrainedLength)).add("beta_fast", real(kBetaFast)).add("beta_slow", real(kBetaSlow));
    magnitude *= 1 + 0.1F * std::log(factor);
  }
  call.choose("pairing", whole(kMode) == GGML_ROPE_TYPE_NEOX ? "halves" : "adjacent")
      .add("rotary_dim", whole(kRotaryDim));
  call.add("theta", real(kTheta)).add("factor", factor).add("magnitude", magnitude);
  if (node->src[2]) call.reads("frequency_factors", Array{node->src[2]}).add("frequency_factors", true);
  call.reads("positions", Array{node->src[1]});
  return true;
}

struct Rotation {
  std::optional<Norm> norm;
  Node node;

  Array x() const { return norm ? norm->x : node->src[0]; }

  bool is_like(const Rotation& other) const {
    return std::ranges::equal(node->op_params, other.node->op_params) && node->src[1] == other.node->src[1] &&
           node->src[2] == other.node->src[2] && node->type == other.node->type && node->ne[0] == other.node->ne[0] &&
           (norm ? other.norm && norm->epsilon == other.norm->epsilon : !other.norm);
  }
};

std::optional<Rotation> take_rotation(Nodes& nodes) {
  const std::optional<Norm> norm = take_norm(nodes);
  if (!nodes.peek(GGML_OP_ROPE)) return std::nullopt;
  const Node node = nodes.take();
  if ((norm && node->src[0] != norm->result) || !is_float(node->type) || !ggml_is_contiguous(node) ||
      node->ne[0] % 2 != 0 || node->ne[0] > kMostHeadDim || node->ne[1] < 1 || node->ne[1] > kMostHeads ||
      !ggml_is_contiguous(node->src[1]))
    return std::nullopt;
  return Rotation{norm, node};
}

/// A store of a row for each token into a dense cache.
Node take_store(Nodes& nodes, std::int64_t row_values, std::int64_t tokens) {
  const Node node = nodes.peek(GGML_OP_SET_ROWS);
  const bool fits = node && is_16_bit_float(node->type) && ggml_is_contiguous(node) && ggml_is_matrix(node) &&
                    node->ne[0] == row_values && node->ne[1] <= kMostCacheRows && node->src[0]->ne[1] == tokens &&
                    ggml_is_contiguous(node->src[1]);
  return fits ? nodes.take() : nullptr;
}

/// The keys' rotation, and the stores of keys and of values. It takes them all or none.
void add_cache(Nodes& nodes, Call& call, const Rotation& queries) {
  Nodes ahead = nodes;
  const std::optional<Rotation> keys = take_rotation(ahead);
  if (!keys || !keys->is_like(queries) || keys->node->ne[3] != 1 || queries.node->ne[3] != 1) return;
  const Array k = keys->x();
  const auto [head_dim, heads, tokens, sequences] = k.extents;
  const Node k_store = take_store(ahead, heads * head_dim, tokens),
             v_store = take_store(ahead, heads * head_dim, tokens);
  if (!k_store || !v_store || !has_values_of(k_store->src[0], keys->node) || k_store->type != v_store->type ||
      k_store->view_src == v_store->view_src || k_store->ne[1] != v_store->ne[1] ||
      k_store->src[1]->type != v_store->src[1]->type)
    return;
  const Array v = v_store->src[0];
  if (!has_whole_tokens(k) || v.type != k.type || v.row_stride() != k.stride(2)) return;

  call.range("n", k_store->ne[1], std::min(kMostCacheRows, most_rows(heads * head_dim)));
  call.add("kv_heads", heads).choose("cache", k_store->type).add("kv_stride", k.stride(2));
  call.choose("index", k_store->src[1]->type).add("v_slots", true);
  call.reads("k", k).reads("v", v).reads("slots", Array{k_store->src[1]}).reads("v_slots", Array{v_store->src[1]});
  if (keys->norm) call.reads("k_norm_weight", Array{keys->norm->weight});
  call.writes("k_cache", Array{k_store}).writes("v_cache", Array{v_store});
  ahead.compute(k_store);
  ahead.compute(v_store);
  nodes = ahead;
}

}  // namespace

Translation translate_rope(Nodes& nodes) {
  // With one that turns nothing, llama.cpp asks whether the frequency factors may lie on the device.
  if (const Node node = nodes.peek(GGML_OP_ROPE); node && ggml_get_op_params_i32(node, kRotaryDim) == 0)
    return translate_copy(nodes);
  const std::optional<Rotation> queries = take_rotation(nodes);
  Call call{"rope"};
  if (!queries || !add_angles(call, queries->node)) return std::nullopt;
  Step step;
  const Array q = by_whole_tokens(step, queries->x()), y = queries->node;
  const auto [head_dim, heads, tokens, sequences] = q.extents;
  call.range("m", tokens, std::min(most_rows(q.stride(2)), most_rows(1) / heads));
  call.add("heads", heads).add("head_dim", head_dim).choose("input", q.type).add("q_stride", q.stride(2));
  if (const auto& norm = queries->norm)
    call.reads("q_norm_weight", Array{norm->weight}).choose("norm", "rms").add("epsilon", norm->epsilon);
  add_cache(nodes, call, *queries);
  // They share their positions.
  for (std::int64_t sequence = 0; sequence < sequences; ++sequence)
    step.launch(Call{call}.reads("q", q.sliced(3, sequence)).writes("y", y.sliced(3, sequence)));
  nodes.compute(queries->node);
  return step;
}

}  // namespace ptxgen::ggml
