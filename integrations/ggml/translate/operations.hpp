// A translation takes the next node, and those after it that the same kernel can serve. It gives nothing for a form
// that it does not know.
#pragma once

#include <optional>

#include "integrations/ggml/translate/nodes.hpp"
#include "integrations/ggml/translate/step.hpp"

namespace ptxgen::ggml {

using Translation = std::optional<Step>;

// Each of these may begin with an RMS norm.
Translation translate_linear(Nodes& nodes);
Translation translate_rope(Nodes& nodes);

Translation translate_attention(Nodes& nodes);
/// From a softmax or a sort to the experts' ids and weights.
Translation translate_router(Nodes& nodes);

Translation translate_rms_norm(Nodes& nodes);
Translation translate_softmax(Nodes& nodes);
Translation translate_sort(Nodes& nodes);
Translation translate_sum_rows(Nodes& nodes);
Translation translate_get_rows(Nodes& nodes);
Translation translate_set_rows(Nodes& nodes);
Translation translate_add_id(Nodes& nodes);

Translation translate_copy(Nodes& nodes);
Translation translate_unary(Nodes& nodes);
Translation translate_binary(Nodes& nodes);
Translation translate_gate(Nodes& nodes);

}  // namespace ptxgen::ggml
