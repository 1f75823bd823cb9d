// Products with weights, and all that a `linear` can do around them.
#include <algorithm>

#include "integrations/ggml/translate/copies.hpp"
#include "integrations/ggml/translate/limits.hpp"
#include "integrations/ggml/translate/operations.hpp"
#include "integrations/ggml/translate/rows.hpp"

namespace ptxgen::ggml {
namespace {

constexpr std::size_t kMostParts = 4;
/// The index of the parameter that limits how far x may be rounded.
constexpr int kInputPrecision = 3;

/// A MUL_MAT or a MUL_MAT_ID, and any bias.
struct Projection {
  Node product, bias, result;

  Node w() const { return product->src[0]; }
  Node x() const { return product->src[1]; }
  /// Null without experts.
  Node ids() const { return product->src[2]; }
  std::int64_t n() const { return w()->ne[1]; }

  // Weights of f32 are routers', where a small error changes the choice.
  std::string_view precision() const {
    if (ggml_get_op_params_i32(product, kInputPrecision) == GGML_PREC_F32) return "exact";
    return w()->type == GGML_TYPE_F32 ? "default" : "int8";
  }
};

bool is_served(const Projection& next) {
  const Node w = next.w(), x = next.x(), ids = next.ids();
  const bool takes_x = is_16_bit_float(w->type) ? x->type == w->type || x->type == GGML_TYPE_F32 : is_float(x->type);
  if (!takes_x || !is_weight_format(w->type, w->ne[0]) || !ggml_is_contiguous(w) || !ggml_is_contiguous(next.product) ||
      next.product->type != GGML_TYPE_F32)
    return false;
  return ids ? ids->ne[0] <= w->ne[2] && (x->ne[1] == 1 || x->ne[1] == ids->ne[0]) : ggml_is_matrix(w);
}

// With one token a residual has a bias's shape. Only weights count as one, so that any batch runs the same kernel.
void take_bias(Nodes& nodes, Projection& projection) {
  const Node sum = nodes.peek(projection.ids() ? GGML_OP_ADD_ID : GGML_OP_ADD);
  if (!sum || sum->src[0] != projection.product || sum->src[2] != projection.ids() || !ggml_is_contiguous(sum)) return;
  const Array bias = sum->src[1];
  if (bias.type != GGML_TYPE_F32 || !bias.is_dense() || !(projection.ids() || is_weight(bias.tensor)) ||
      bias.extents != Array::Extents{projection.n(), projection.w()->ne[2], 1, 1})
    return;
  projection = {projection.product, bias.tensor, nodes.take()};
}

/// With `like`, only one of the same x, ids and precision.
std::optional<Projection> take_projection(Nodes& nodes, const Projection* like = nullptr) {
  const Node product = nodes.peek(GGML_OP_MUL_MAT) ? nodes.peek(GGML_OP_MUL_MAT) : nodes.peek(GGML_OP_MUL_MAT_ID);
  Projection next{product, nullptr, product};
  if (!product || !is_served(next)) return std::nullopt;
  if (like && (next.x() != like->x() || next.ids() != like->ids() || next.precision() != like->precision()))
    return std::nullopt;
  nodes.take();
  take_bias(nodes, next);
  return next;
}

void add_input(Step& step, Call& call, const Projection& first, const std::optional<Norm>& norm) {
  const Array x = with_row_stride(step, norm ? norm->x : first.x());
  const std::int64_t tokens = first.ids() ? first.ids()->ne[1] : x.rows();
  call.range("m", tokens, most_tokens(tokens)).reads("x", x);
  call.add("k", x.extents[0]).choose("input", x.type).choose("output", "f32").choose("precision", first.precision());
  if (x.row_stride() != x.extents[0]) call.add("x_stride", *x.row_stride());
  if (norm) call.reads("norm_weight", Array{norm->weight}).choose("norm", "rms").add("epsilon", norm->epsilon);
  if (const Node ids = first.ids()) {
    call.reads("ids", dense(step, ids)).add("experts", first.w()->ne[2]).add("top_k", ids->ne[0]);
    if (first.x()->ne[1] > 1) call.add("input_per_expert", true);
  }
}

void add_format(Keys& keys, const Projection& projection, std::int64_t n) {
  keys.choose("weight", projection.w()->type).add("n", n);
  if (projection.bias) keys.add("bias", true);
}

void bind_weights(Call& call, const Projection& projection, const std::string& suffix = "") {
  call.reads("w" + suffix, Array{projection.w()});
  if (projection.bias) call.reads("bias" + suffix, Array{projection.bias});
}

/// False if a `linear` has no such gate.
bool add_gate(Call& call, Node node) {
  const ggml_glu_op op = ggml_get_glu_op(node);
  const float alpha = ggml_get_op_params_f32(node, 2), limit = ggml_get_op_params_f32(node, 3);
  if (op == GGML_GLU_OP_SWIGLU || op == GGML_GLU_OP_GEGLU) {
    call.choose("gate", op == GGML_GLU_OP_SWIGLU ? "swiglu" : "geglu");
  } else if (op == GGML_GLU_OP_SWIGLU_CLAMP && is_positive(limit)) {
    call.choose("gate", "swiglu").add("limit", limit);
  } else if (op == GGML_GLU_OP_SWIGLU_OAI && is_positive(limit) && is_positive(alpha)) {
    call.choose("gate", "swiglu_oai").add("limit", limit).add("gate_alpha", alpha);
  } else {
    return false;
  }
  return true;
}

/// Of two projections, or of the halves of one. Null if no such gate is next.
Node take_gate(Nodes& nodes, Call& call, const std::vector<Projection>& parts) {
  const Node node = nodes.peek(GGML_OP_GLU);
  if (!node || parts.size() != (node->src[1] ? 2 : 1)) return nullptr;
  const bool gate_is_first = node->src[0] == parts.front().result;
  const Projection &gate = gate_is_first ? parts.front() : parts.back(),
                   &up = gate_is_first ? parts.back() : parts.front();
  const bool fits = node->src[1] ? node->src[1] == up.result && gate.w()->type == up.w()->type &&
                                       ggml_are_same_shape(gate.w(), up.w()) && !gate.bias == !up.bias
                                 : ggml_get_op_params_i32(node, 1) == 0 && up.n() % 2 == 0;
  if (node->src[0] != gate.result || !fits || !add_gate(call, node)) return nullptr;
  add_format(call, up, node->ne[0]);
  bind_weights(call, up);
  if (node->src[1]) {
    bind_weights(call, gate, "_gate");
  } else {
    call.choose("gate_layout", "halves");
  }
  return nodes.take();
}

/// Whether it is one slot of each token of `weighted`, which is [tokens, slots, n].
bool is_slot(Node view, Node weighted, std::int64_t slot) {
  return view->op == GGML_OP_VIEW && view->src[0] == weighted && view->view_offs == slot * weighted->nb[1] &&
         Array{view}.extents == Array::Extents{weighted->ne[0], weighted->ne[2], 1, 1} &&
         view->nb[1] == weighted->nb[2];
}

/// The product with the router's weights, and the sum over the slots, one after another. It takes them all or none.
Node take_combination(Nodes& nodes, Call& call, Node experts) {
  Nodes ahead = nodes;
  const Node weighted = ahead.peek(GGML_OP_MUL);
  if (!weighted || weighted->src[0] != experts || experts->ne[1] < 2) return experts;
  const Array weights = ahead.take()->src[1];
  if (weights.type != GGML_TYPE_F32 || !weights.is_dense() ||
      weights.extents != Array::Extents{1, experts->ne[1], experts->ne[2], 1})
    return experts;
  Node sum = nullptr;
  for (std::int64_t slot = 1; slot < experts->ne[1]; ++slot) {
    const Node next = ahead.peek(GGML_OP_ADD);
    if (!next || !(sum ? next->src[0] == sum : is_slot(next->src[0], weighted, 0)) ||
        !is_slot(next->src[1], weighted, slot) || !ggml_is_contiguous(next))
      return experts;
    sum = ahead.take();
  }
  call.reads("route_weights", weights).add("combine", true);
  nodes = ahead;
  return sum;
}

Node take_residual(Nodes& nodes, Call& call, Node result) {
  const Node sum = nodes.peek(GGML_OP_ADD), residual = sum ? operand_beside(sum, result) : nullptr;
  if (!residual || residual->type != GGML_TYPE_F32 || !ggml_is_contiguous(residual) || !ggml_is_contiguous(sum) ||
      !ggml_are_same_shape(sum->src[0], sum->src[1]))
    return result;
  call.reads("residual", Array{residual}).add("residual", true);
  return nodes.take();
}

Call set_of(Nodes& nodes, const std::vector<Projection>& parts) {
  Call call{"linears"};
  std::vector<std::string> formats(parts.size());
  for (std::size_t i = 0; i < parts.size(); ++i) {
    Keys keys;
    add_format(keys, parts[i], parts[i].n());
    formats[i] = '{' + keys.text() + '}';
    bind_weights(call, parts[i], std::to_string(i));
    call.writes(fmt::format("y{}", i), Array{parts[i].result});
    nodes.compute(parts[i].result);
  }
  call.add("parts", fmt::format("[{}]", fmt::join(formats, ", ")));
  return call;
}

Call take_products(Nodes& nodes, const Projection& first) {
  Nodes ahead = nodes;
  std::vector parts{first};
  while (parts.size() < kMostParts) {
    const std::optional<Projection> next = take_projection(ahead, &first);
    if (!next) break;
    parts.push_back(*next);
  }
  Call call{"linear"};
  Node result = take_gate(ahead, call, parts);
  if (result) {
    nodes = ahead;
  } else if (parts.size() > 1 && !first.ids()) {
    return set_of(nodes = ahead, parts);
  } else {
    add_format(call, first, first.n());
    bind_weights(call, first);
    result = first.ids() ? take_combination(nodes, call, first.result) : first.result;
  }
  result = take_residual(nodes, call, result);
  nodes.compute(result);
  return call.writes("y", Array{result});
}

}  // namespace

// ggml and ptxgen give the formats the same names.
Translation translate_linear(Nodes& nodes) {
  const std::optional<Norm> norm = take_norm(nodes);
  const std::optional<Projection> first = take_projection(nodes);
  if (!first) return std::nullopt;
  // A fused norm rounds to 16 bits.
  if (norm && (!has_values_of(first->x(), norm->result) || first->x()->ne[0] != norm->x->ne[0] ||
               first->precision() == "default"))
    return std::nullopt;
  Step step;
  Call call = take_products(nodes, *first);
  add_input(step, call, *first, norm);
  step.launch(std::move(call));
  return step;
}

}  // namespace ptxgen::ggml
