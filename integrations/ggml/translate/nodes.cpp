#include "integrations/ggml/translate/nodes.hpp"

#include <algorithm>

#include "ggml-backend.h"

namespace ptxgen::ggml {

bool is_view(Node node) {
  return node->op == GGML_OP_RESHAPE || node->op == GGML_OP_VIEW || node->op == GGML_OP_PERMUTE ||
         node->op == GGML_OP_TRANSPOSE;
}

bool has_work(Node node) {
  return node->op != GGML_OP_NONE && !is_view(node) && node->ne[0] != 0 && (node->flags & GGML_TENSOR_FLAG_COMPUTE);
}

bool is_weight(Node node) {
  ggml_backend_buffer_t buffer = (node->view_src ? node->view_src : node)->buffer;
  return buffer && ggml_backend_buffer_get_usage(buffer) == GGML_BACKEND_BUFFER_USAGE_WEIGHTS;
}

bool has_values_of(Node view, Node node) {
  if (!ggml_is_contiguous(view) || !ggml_is_contiguous(node) || ggml_nelements(view) != ggml_nelements(node) ||
      view->view_offs != node->view_offs)
    return false;
  while (view != node && is_view(view)) view = view->src[0];
  return view == node;
}

Node operand_beside(Node binary, Node node) {
  const bool first = has_values_of(binary->src[0], node), second = has_values_of(binary->src[1], node);
  return first == second ? nullptr : binary->src[first ? 1 : 0];
}

int Nodes::next() const {
  int index = taken_;
  while (index != first_ && index < end_ && !has_work(graph_->nodes[index])) ++index;
  return index;
}

Node Nodes::peek(ggml_op op) const {
  const int index = next();
  if (index >= end_) return nullptr;
  const Node node = graph_->nodes[index];
  return node->op == op && ggml_is_empty(node) == ggml_is_empty(graph_->nodes[first_]) ? node : nullptr;
}

Node Nodes::take() {
  taken_ = next() + 1;
  return graph_->nodes[taken_ - 1];
}

// ggml counts over the whole graph, of which this may be a part. The caller is one more reader of an output.
int Nodes::readers(int index) const {
  return ggml_node_get_use_count(graph_, index) + (graph_->nodes[index]->flags & GGML_TENSOR_FLAG_OUTPUT ? 1 : 0);
}

bool Nodes::has_one_reader(Node node) const {
  return readers(static_cast<int>(std::find(graph_->nodes + first_, graph_->nodes + taken_, node) - graph_->nodes)) ==
         1;
}

bool Nodes::produces(Node tensor) const {
  while (is_view(tensor)) tensor = tensor->src[0];
  return has_work(tensor) && std::count(graph_->nodes + first_, graph_->nodes + taken_, tensor) != 0;
}

bool Nodes::hides_nothing() const {
  const std::span<ggml_tensor* const> taken{graph_->nodes + first_, graph_->nodes + taken_};
  std::vector<Node> hidden;
  const auto has = [](const std::vector<Node>& nodes, Node node) { return std::ranges::count(nodes, node) != 0; };
  for (int index = first_; index < taken_; ++index) {
    const Node node = graph_->nodes[index];
    if (is_view(node) ? !has(hidden, node->src[0]) : !has_work(node) || has(results_, node)) continue;
    // One that works in place would have changed another tensor.
    if (node->view_src && !has(hidden, node->view_src)) return false;
    std::ptrdiff_t among_taken = 0;
    for (const Node reader : taken) among_taken += std::ranges::count(reader->src, node);
    if (among_taken != readers(index)) return false;
    hidden.push_back(node);
  }
  return true;
}

}  // namespace ptxgen::ggml
