// Choosing each row's largest entries.
#include "integrations/ggml/translate/operations.hpp"
#include "integrations/ggml/translate/rows.hpp"

namespace ptxgen::ggml {
namespace {

constexpr std::int64_t kMostChosen = 256;

bool sorts_down(Node node) { return ggml_get_op_params_i32(node, 0) == GGML_SORT_ORDER_DESC; }

Node peek_plain_softmax(const Nodes& nodes) {
  const Node node = nodes.peek(GGML_OP_SOFT_MAX);
  const bool plain = node && !node->src[1] && !node->src[2] && ggml_get_op_params_f32(node, 0) == 1;
  return plain && node->type == GGML_TYPE_F32 ? node : nullptr;
}

void choose(Step& step, const Array& scores, std::string_view softmax, const Array& ids, const Array& values) {
  Call call = call_on_rows(step, "top_k", scores);
  call.add("top_k", ids.extents[0]).choose("softmax", softmax);
  step.launch(call.writes("ids", ids).writes("values", values));
}

/// Into the first columns of a matrix. One kernel serves any number of rows.
void spread(Step& step, const Array& to, const Array& ids) {
  Call call{"einsum"};
  call.choose("equation", "mk->mk").choose("dtype", "i32").add("shapes", fmt::format(R"([["m", {}]])", ids.extents[0]));
  call.add("output_strides", fmt::format("[{}, 1]", to.stride(1)));
  call.values["m"] = ids.rows();
  step.launch(call.reads("in0", ids).writes("out", to));
}

/// The division of the chosen probabilities by their sum, which is at least `least_sum`. Null if that is not next.
Node take_normalisation(Nodes& nodes, Node chosen, std::int64_t count, double least_sum) {
  Nodes ahead = nodes;
  Node sum = ahead.peek(GGML_OP_SUM_ROWS);
  if (!sum || !has_values_of(sum->src[0], chosen) || sum->src[0]->ne[0] != count) return nullptr;
  ahead.take();
  if (const Node clamp = ahead.peek(GGML_OP_CLAMP); clamp && clamp->src[0] == sum) {
    const bool is_idle = ggml_get_op_params_f32(clamp, 0) < least_sum && ggml_get_op_params_f32(clamp, 1) > 1;
    if (!is_idle) return nullptr;
    sum = ahead.take();
  }
  const Node quotient = ahead.peek(GGML_OP_DIV);
  if (!quotient || quotient->src[1] != sum || !has_values_of(quotient->src[0], chosen) || quotient->ne[0] != count)
    return nullptr;
  nodes = ahead;
  return nodes.take();
}

}  // namespace

Translation translate_sort(Nodes& nodes) {
  const Node node = nodes.take();
  const Array ids = node;
  if (node->src[0]->type != GGML_TYPE_F32 || ids.extents[0] > kMostChosen) return std::nullopt;
  if (node->op == GGML_OP_ARGSORT && !sorts_down(node)) return std::nullopt;
  Step step;
  choose(step, node->src[0], "none", ids, step.temporary(GGML_TYPE_F32, ids.extents));
  nodes.compute(node);
  return step;
}

// llama.cpp sorts all experts, and then looks only at a view of the first few.
Translation translate_router(Nodes& nodes) {
  const Node probabilities = peek_plain_softmax(nodes) ? nodes.take() : nullptr;
  if (!nodes.peek(GGML_OP_ARGSORT)) return std::nullopt;
  const Node order = nodes.take(), scores = order->src[0];
  if (!nodes.peek(GGML_OP_GET_ROWS) || !sorts_down(order) || !nodes.has_one_reader(order) || !ggml_is_matrix(order) ||
      scores->type != GGML_TYPE_F32 || (probabilities && scores != probabilities))
    return std::nullopt;

  Node weights = nodes.take();
  const Node ids = weights->src[1];
  const std::int64_t count = ids->ne[0], experts = order->ne[0];
  if (!has_values_of(weights->src[0], scores) || weights->ne[0] != 1 || ids->op != GGML_OP_VIEW ||
      ids->src[0] != order || ids->view_offs != 0 || ids->nb[1] != order->nb[1] || ids->ne[1] != order->ne[1] ||
      count > kMostChosen)
    return std::nullopt;

  std::string_view softmax = probabilities ? "all" : "none";
  if (probabilities) {
    const double least_sum = static_cast<double>(count) / static_cast<double>(experts);
    if (const Node normalised = take_normalisation(nodes, weights, count, least_sum)) {
      weights = normalised;
      softmax = "chosen";
    }
  } else if (const Node next = peek_plain_softmax(nodes);
             next && has_values_of(next->src[0], weights) && next->ne[0] == count) {
    weights = nodes.take();
    softmax = "chosen";
  }

  Step step;
  const Array to = ids, packed = to.is_dense() ? to : step.temporary(GGML_TYPE_I32, to.extents);
  choose(step, probabilities ? probabilities->src[0] : scores, softmax, packed, weights);
  if (!to.is_dense()) spread(step, to, packed);
  nodes.compute(order);
  nodes.compute(weights);
  return step;
}

}  // namespace ptxgen::ggml
