// From ggml's graphs to steps.
#pragma once

#include <vector>

#include "ggml-backend-impl.h"
#include "integrations/ggml/translate/step.hpp"

namespace ptxgen::ggml {

bool supports(const ggml_tensor* node);

/// Each step serves neighbouring nodes. Throws if one is not supported.
std::vector<Step> translate(const ggml_cgraph& graph);

/// Before the graph gets memory: orders it so that more of it fuses, and keeps each step's inputs apart from its
/// outputs.
void optimize(ggml_cgraph& graph, const ggml_backend_graph_optimize_params& allocator);

}  // namespace ptxgen::ggml
