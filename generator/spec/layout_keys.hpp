// The shapes and strides of an einsum's operands, or an elementwise operation's.
#pragma once

#include "generator/einsum/axes.hpp"
#include "generator/spec/fields.hpp"

namespace ptxgen::generator {

/// Puts them after the first `place` of `keys`.
std::vector<Key> with_layout_keys(std::vector<Key> keys, int place);

struct Shapes {
  std::vector<EinsumShape> inputs;
  std::vector<emitters::EinsumVariable> names;
};

Shapes read_shapes(const Fields& fields);

/// For a problem that has its axes and type.
void read_layouts(const Fields& fields, emitters::EinsumProblem& problem);

/// The slow part: refuses an output that overlaps itself, and settles the typical extents.
void settle_layouts(const JsonNode& node, emitters::EinsumProblem& problem);

}  // namespace ptxgen::generator
