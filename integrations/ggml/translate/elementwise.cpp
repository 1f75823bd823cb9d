// Copies, casts and arithmetic.
#include <algorithm>
#include <cmath>
#include <utility>

#include "integrations/ggml/translate/copies.hpp"
#include "integrations/ggml/translate/limits.hpp"
#include "integrations/ggml/translate/operations.hpp"

namespace ptxgen::ggml {
namespace {

bool is_integer(ggml_type type) {
  return type == GGML_TYPE_I8 || type == GGML_TYPE_I16 || type == GGML_TYPE_I32 || type == GGML_TYPE_I64;
}

/// Whether no two of its values share an address, and each axis steps over all of a finer one.
bool can_be_written(const Array& array) {
  if (array.is_dense()) return true;
  std::array order{0, 1, 2, 3};
  std::ranges::sort(order, {}, [&](int axis) { return array.strides[axis]; });
  std::int64_t reach = 1;
  for (const int axis : order) {
    if (array.stride(axis) < (array.extents[axis] > 1 ? reach : 1)) return false;
    reach += (array.extents[axis] - 1) * array.stride(axis);
  }
  return true;
}

Translation applied(Nodes& nodes, Node node, Call call, const std::vector<Array>& inputs) {
  if (!is_float(node->type) || !can_be_written(node) || !std::ranges::all_of(inputs, is_float, &Array::type))
    return std::nullopt;
  Step step;
  apply(step, std::move(call), node, inputs);
  nodes.compute(node);
  return step;
}

const char* activation_of(ggml_unary_op op) {
  if (op == GGML_UNARY_OP_SILU) return "silu";
  if (op == GGML_UNARY_OP_GELU) return "gelu_tanh";
  if (op == GGML_UNARY_OP_GELU_ERF) return "gelu";
  return op == GGML_UNARY_OP_RELU ? "relu" : nullptr;
}

const char* activation_of(ggml_glu_op op) {
  if (op == GGML_GLU_OP_SWIGLU || op == GGML_GLU_OP_SWIGLU_OAI || op == GGML_GLU_OP_SWIGLU_CLAMP) return "silu";
  if (op == GGML_GLU_OP_GEGLU) return "gelu_tanh";
  if (op == GGML_GLU_OP_GEGLU_ERF) return "gelu";
  return op == GGML_GLU_OP_REGLU ? "relu" : nullptr;
}

}  // namespace

// ggml copies in the order of the indices, also between two shapes.
Translation translate_copy(Nodes& nodes) {
  const Node node = nodes.take();
  Array to = node, from = node->src[0];
  Step step;
  nodes.compute(node);
  if (to.type == from.type && to.is_dense() && from.is_dense()) {
    step.actions.emplace_back(Copy{to, from});
    return step;
  }
  const bool has_kernel = is_float(to.type) ? is_float(from.type) : to.type == from.type && is_integer(to.type);
  if (!has_kernel || !can_be_written(to)) return std::nullopt;
  if (to.is_dense()) {
    to = to.reshaped(from.extents);
  } else if (to.extents != from.extents) {
    from = dense(step, from).reshaped(to.extents);
  }
  copy(step, to, from);
  return step;
}

Translation translate_unary(Nodes& nodes) {
  const Node node = nodes.take();
  const float first = ggml_get_op_params_f32(node, 0), second = ggml_get_op_params_f32(node, 1);
  Call call{"elementwise"};
  if (node->op == GGML_OP_SCALE) {
    if (!std::isfinite(first) || !std::isfinite(second)) return std::nullopt;
    call.add("factor", first);
    if (second != 0) call.add("offset", second);
  } else if (node->op == GGML_OP_CLAMP) {
    if (!(first <= second) || first == INFINITY || second == -INFINITY) return std::nullopt;
    if (std::isfinite(first)) call.add("min", first);
    if (std::isfinite(second)) call.add("max", second);
  } else {
    const char* const activation = activation_of(ggml_get_unary_op(node));
    if (!activation) return std::nullopt;
    call.choose("activation", activation);
  }
  return applied(nodes, node, call, {node->src[0]});
}

Translation translate_binary(Nodes& nodes) {
  static const std::map<ggml_op, std::string_view> kOperators{{GGML_OP_ADD, "add"},
                                                              {GGML_OP_SUB, "subtract"},
                                                              {GGML_OP_MUL, "multiply"},
                                                              {GGML_OP_SQR, "multiply"},
                                                              {GGML_OP_DIV, "divide"}};
  const Node node = nodes.take();
  const Array first = node->src[0];
  const std::optional<Array> second = Array{node->src[node->op == GGML_OP_SQR ? 0 : 1]}.broadcast(first.extents);
  if (!second) return std::nullopt;
  Call call{"elementwise"};
  call.choose("operator", kOperators.at(node->op));
  return applied(nodes, node, call, {first, *second});
}

Translation translate_gate(Nodes& nodes) {
  const Node node = nodes.take();
  const ggml_glu_op op = ggml_get_glu_op(node);
  if (!activation_of(op) || !is_float(node->type)) return std::nullopt;
  const Array first = node->src[0];
  const std::int64_t n = node->ne[0], gate_column = ggml_get_op_params_i32(node, 1) != 0 ? n : 0;
  const Array gate = node->src[1] ? first : first.sliced(0, gate_column, n);
  Array up = node->src[1] ? node->src[1] : first.sliced(0, n - gate_column, n);

  Step step;
  Call call{"elementwise"};
  if (op == GGML_GLU_OP_SWIGLU_OAI || op == GGML_GLU_OP_SWIGLU_CLAMP) {
    const float alpha = ggml_get_op_params_f32(node, 2), limit = ggml_get_op_params_f32(node, 3);
    if (!is_positive(limit)) return std::nullopt;
    Call clamp{"elementwise"};
    clamp.add("min", -limit).add("max", limit);
    call.add("max", limit);
    // g * sigmoid(alpha * g) * (u + 1) is silu(alpha * g) * (u + 1) / alpha.
    if (op == GGML_GLU_OP_SWIGLU_OAI) {
      if (!is_positive(alpha)) return std::nullopt;
      clamp.add("factor", 1 / alpha).add("offset", 1 / alpha);
      call.add("factor", alpha);
    }
    const Array clamped = step.temporary(GGML_TYPE_F32, up.extents);
    apply(step, clamp, clamped, {std::exchange(up, clamped)});
  }
  call.choose("activation", activation_of(op)).choose("operator", "multiply");
  apply(step, call, node, {gate, up});
  nodes.compute(node);
  return step;
}

}  // namespace ptxgen::ggml
