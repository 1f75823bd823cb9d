#include "integrations/ggml/translate/graph.hpp"

#include <algorithm>
#include <stdexcept>

#include "integrations/ggml/translate/operations.hpp"

namespace ptxgen::ggml {
namespace {

struct Rule {
  ggml_op first;
  Translation (*translate)(Nodes& nodes);
};

// For each operation, the first rule that gives a step serves.
constexpr auto kRules = std::to_array<Rule>({
    {GGML_OP_MUL_MAT, translate_linear},
    {GGML_OP_MUL_MAT_ID, translate_linear},
    {GGML_OP_RMS_NORM, translate_linear},
    {GGML_OP_RMS_NORM, translate_rope},
    {GGML_OP_RMS_NORM, translate_rms_norm},
    {GGML_OP_ROPE, translate_rope},
    {GGML_OP_FLASH_ATTN_EXT, translate_attention},
    {GGML_OP_SOFT_MAX, translate_router},
    {GGML_OP_SOFT_MAX, translate_softmax},
    {GGML_OP_ARGSORT, translate_router},
    {GGML_OP_ARGSORT, translate_sort},
    {GGML_OP_TOP_K, translate_sort},
    {GGML_OP_SUM_ROWS, translate_sum_rows},
    {GGML_OP_GET_ROWS, translate_get_rows},
    {GGML_OP_SET_ROWS, translate_set_rows},
    {GGML_OP_ADD_ID, translate_add_id},
    {GGML_OP_CPY, translate_copy},
    {GGML_OP_CONT, translate_copy},
    {GGML_OP_DUP, translate_copy},
    {GGML_OP_SCALE, translate_unary},
    {GGML_OP_CLAMP, translate_unary},
    {GGML_OP_UNARY, translate_unary},
    {GGML_OP_ADD, translate_binary},
    {GGML_OP_SUB, translate_binary},
    {GGML_OP_MUL, translate_binary},
    {GGML_OP_DIV, translate_binary},
    {GGML_OP_SQR, translate_binary},
    {GGML_OP_GLU, translate_gate},
});

/// A fused kernel reads only what exists before it runs, and leaves out only what nothing else needs.
bool is_sound(Step& step, const Nodes& nodes) {
  const auto is_own = [&](const Place* input) { return input->tensor && nodes.produces(input->tensor); };
  return std::ranges::none_of(step.places(false), is_own) && nodes.hides_nothing();
}

/// The step, and one past its last node. A translation that is not sound is offered fewer nodes.
std::optional<std::pair<Step, int>> translate_from(const ggml_cgraph& graph, int first) {
  for (const Rule& rule : kRules) {
    for (int end = graph.n_nodes; rule.first == graph.nodes[first]->op && end > first;) {
      Nodes nodes{graph, first, end};
      Translation step = rule.translate(nodes);
      if (!step) break;
      if (nodes.taken_end() == first + 1 || is_sound(*step, nodes))
        return std::pair{std::move(*step), nodes.taken_end()};
      end = nodes.taken_end() - 1;
    }
  }
  return std::nullopt;
}

/// `visit` gets each step and its nodes. Nodes with no rows have steps too, so that ggml sees the same allocations
/// for a batch with no outputs, and keeps the memory that it has planned.
template <class Visit>
void for_each_step(const ggml_cgraph& graph, Visit visit) {
  for (int index = 0; index < graph.n_nodes; ++index) {
    const Node node = graph.nodes[index];
    if (!has_work(node)) continue;
    if (auto next = translate_from(graph, index)) {
      visit(next->first, std::span{graph.nodes + index, graph.nodes + next->second});
      index = next->second - 1;
    } else if (!ggml_is_empty(node)) {
      throw std::runtime_error(fmt::format("the {} of '{}' is not supported", ggml_op_desc(node), node->name));
    }
  }
}

bool is_projection(Node node) {
  return node->op == GGML_OP_MUL_MAT && has_work(node) && node->src[0]->op == GGML_OP_NONE;
}

bool is_bias_of(Node node, Node product) {
  return node->op == GGML_OP_ADD && node->src[0] == product && node->src[1]->op == GGML_OP_NONE &&
         is_weight(node->src[1]);
}

/// llama.cpp turns its queries before it projects its keys. A projection needs only its x, so it can move up to the one
/// before it on that x, unless it would pass a node that writes in place.
void gather_projections(std::span<ggml_tensor*> nodes) {
  const auto end_of = [&](auto product) {
    const auto after = std::next(product);
    return after != nodes.end() && is_bias_of(*after, *product) ? std::next(after) : after;
  };
  for (auto first = nodes.begin(); first != nodes.end();) {
    if (!is_projection(*first)) {
      ++first;
      continue;
    }
    auto gathered = end_of(first);
    for (auto next = gathered; next != nodes.end() && !(has_work(*next) && (*next)->view_src);) {
      const auto after = is_projection(*next) ? end_of(next) : std::next(next);
      if (is_projection(*next) && (*next)->src[1] == (*first)->src[1]) gathered = std::rotate(gathered, next, after);
      next = after;
    }
    first = gathered;
  }
}

}  // namespace

bool supports(const ggml_tensor* node) {
  if (node->op == GGML_OP_NONE || is_view(node)) return true;

  // What has no values needs no kernel, and so its neighbours in the graph stay where they are.
  if (ggml_is_empty(node)) return std::ranges::count(kRules, node->op, &Rule::first) != 0;
  const auto is_empty = [](Node operand) { return operand && ggml_is_empty(operand); };
  if (node->op != GGML_OP_SET_ROWS && std::ranges::any_of(node->src, is_empty)) return false;
  auto* alone = const_cast<ggml_tensor*>(node);
  return translate_from({.n_nodes = 1, .nodes = &alone}, 0).has_value();
}

std::vector<Step> translate(const ggml_cgraph& graph) {
  std::vector<Step> steps;
  for_each_step(graph, [&](Step& step, std::span<ggml_tensor*> nodes) {
    if (!ggml_is_empty(nodes.front())) steps.push_back(std::move(step));
  });
  return steps;
}

void optimize(ggml_cgraph& graph, const ggml_backend_graph_optimize_params& allocator) {
  gather_projections({graph.nodes, graph.nodes + graph.n_nodes});
  for_each_step(graph, [&](const Step& /*step*/, std::span<ggml_tensor*> nodes) {
    for (const Node node : nodes) {
      for (ggml_tensor* const input : node->src) {
        if (input && !input->data && std::ranges::count(nodes, input) == 0)
          allocator.add_alloc_dep(allocator.user_data, input, nodes.back());
      }
    }
  });
}

}  // namespace ptxgen::ggml
