// Rough times of a tree's steps, from launches, bytes and points. Layouts play no part, so that a search can afford
// them.
#pragma once

#include "emitters/einsum/planning/tree.hpp"

namespace ptxgen::emitters {

/// The volumes of a batch of products of a[rows, depth] and b[columns, depth].
struct ProductShape {
  double rows = 1, columns = 1, depth = 1, batch = 1;
  bool a_is_input = false, b_is_input = false;

  double scratch_bytes(const Tiling& tiling) const;
};

struct StepCost {
  double microseconds = 0;
  const Tiling* tiling = nullptr;  ///< One of the network's, or none for the loop nest.
};

/// The fastest way to do a step that moves `bytes`, and whose loop nest would do `loads`. `product` may be null.
StepCost fastest_way(const Network& network, double bytes, double loads, const ProductShape* product);

// These take other extents than the network's if a slice is meant.
ProductShape shape_of(const Network& network, const Tree& tree, const TreeStep& step, std::array<int, 2> pair,
                      const std::vector<double>& extents);
StepCost cost_of(const Network& network, const Tree& tree, const TreeStep& step, bool is_last,
                 const std::vector<double>& extents);
/// The most scratch that a step needs for copies, if each is done in the way that is fastest at the typical sizes.
double copied_bytes(const Network& network, const Tree& tree, const std::vector<double>& extents);
double microseconds(const Network& network, const Tree& tree, const std::vector<double>& extents);

}  // namespace ptxgen::emitters
