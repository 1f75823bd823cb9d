// The shapes and strides of an einsum's operands, or an elementwise operation's.
#pragma once

#include "generator/einsum/axes.hpp"
#include "generator/spec/fields.hpp"

namespace ptxgen::generator {

/// Puts them after the first `place` of `keys`.
std::vector<Key> with_layout_keys(std::vector<Key> keys, int place);

Key nested(std::string_view name, std::string_view meaning, std::vector<Key> forms, bool required = false);
Key for_each_input(std::vector<Key> forms);

/// `item` says what the list is of.
void check_one_for_each_input(const JsonNode& list, const emitters::EinsumProblem& problem, std::string_view item);

struct Shapes {
  std::vector<EinsumShape> inputs;
  std::vector<emitters::EinsumVariable> names;
};

Shapes read_shapes(const Fields& fields);

/// For a problem that has its axes and types.
void read_layouts(const Fields& fields, emitters::EinsumProblem& problem);

/// The slow part: refuses an output that overlaps itself, and settles the typical extents.
void settle_layouts(const JsonNode& node, emitters::EinsumProblem& problem);

}  // namespace ptxgen::generator
