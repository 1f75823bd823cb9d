#pragma once

#include <span>
#include <vector>

#include "ggml-impl.h"

namespace ptxgen::ggml {

using Node = const ggml_tensor*;

/// Whether the node only describes memory.
bool is_view(Node node);
/// Whether the graph computes it. It may have no rows.
bool has_work(Node node);
/// Whether it lies among a model's weights.
bool is_weight(Node node);
/// Whether `view` is the dense `node`, or all its values in their order in another shape.
bool has_values_of(Node view, Node node);
/// Of a node with two operands, the one beside that which has the values of `node`. Null if neither has.
Node operand_beside(Node binary, Node node);

/// Some neighbouring nodes of a graph, from which a translation takes those that it serves. It passes over those with
/// no work. A copy can look ahead.
class Nodes {
 public:
  /// From `first`, which has work, up to `end`.
  Nodes(const ggml_cgraph& graph, int first, int end) : graph_(&graph), first_(first), taken_(first), end_(end) {}

  /// The next one if it is such an operation, and is empty only if the first is; or else null.
  Node peek(ggml_op op) const;
  Node take();

  /// Says that the translation writes the node's values. Those of the others that it took exist nowhere.
  void compute(Node node) { results_.push_back(node); }

  /// One past the last that was taken.
  int taken_end() const { return taken_; }
  /// Whether nothing in the graph or outside it needs a value that was left out.
  bool hides_nothing() const;
  /// Whether the tensor is a node that was taken, or a view of one.
  bool produces(Node tensor) const;
  /// Of a node that was taken.
  bool has_one_reader(Node node) const;

 private:
  int next() const;
  int readers(int index) const;

  const ggml_cgraph* graph_;
  int first_, taken_, end_;
  std::vector<Node> results_;
};

}  // namespace ptxgen::ggml
