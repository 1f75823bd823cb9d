// The types of an einsum's operands, and the keys that depend on them.
#pragma once

#include "generator/spec/fields.hpp"

namespace ptxgen::generator {

std::vector<Key> einsum_type_keys();

/// For a problem that has its operands.
void read_einsum_types(const Fields& fields, emitters::EinsumProblem& problem);

}  // namespace ptxgen::generator
