#pragma once

#include "generator/spec/operations.hpp"

namespace ptxgen::generator {

Operation einsum_operation();

/// The slow part of reading the einsum at `node`: settles its typical extents, and refuses it if it cannot be planned.
void finish_einsum(const JsonNode& node, emitters::EinsumProblem& problem);

}  // namespace ptxgen::generator
