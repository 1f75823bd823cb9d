// A tree of pairs, in the form in which a search builds and changes it.
#pragma once

#include <limits>

#include "emitters/einsum/planning/tree.hpp"

namespace ptxgen::emitters {

struct Node {
  AxisSet axes;
  int left = -1, right = -1;

  bool is_leaf() const { return left < 0; }
};

/// The first nodes are the inputs, and the last is the root.
using Nodes = std::vector<Node>;

/// Each input, without the axes that it alone has. Those are summed first.
Nodes leaves(const Network& network);

Tree to_steps(const Network& network, const Nodes& nodes);

/// Builds a tree from its leaves up.
class Joiner {
 public:
  explicit Joiner(const Network& network);

  const Nodes& nodes() const { return nodes_; }
  bool is_joined(int node) const { return is_joined_[node]; }

  /// The nodes with this axis that are not yet joined, oldest first.
  const std::vector<int>& holders(int axis) const { return holders_[axis]; }

  /// The axes of two such nodes that another one has too, or the output. It does not change when others are joined.
  AxisSet kept(int a, int b) const;

  /// Gives the new node.
  int join(int a, int b);

 private:
  int add(Node node);

  const AxisSet& output_;
  Nodes nodes_;
  std::vector<bool> is_joined_;
  std::vector<std::vector<int>> holders_;
};

class PairCosts {
 public:
  /// A result of more than `soft_limit` bytes counts as much dearer than it is.
  explicit PairCosts(const Network& network, double soft_limit = std::numeric_limits<double>::infinity())
      : network_(network), soft_limit_(soft_limit) {}

  const Network& network() const { return network_; }
  double volume(const AxisSet& axes) const { return emitters::volume(axes, network_.extents); }

  struct Operand {
    double volume;
    bool is_input;
  };

  /// In microseconds. `depth` is the volume of the summed axes, all of which both operands have.
  double time(Operand a, Operand b, double result, double depth) const;
  double time(const Node& a, const Node& b, const AxisSet& result) const;
  double time(const Nodes& nodes) const;

 private:
  const Network& network_;
  double soft_limit_;
};

}  // namespace ptxgen::emitters
