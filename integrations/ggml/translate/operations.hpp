// A translation takes the next node, and those after it that the same kernel can serve. It gives nothing for a form
// that it does not know.
#pragma once

#include <cmath>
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

/// An RMS norm of f32s and the product with its weight.
struct Norm {
  Node x, weight, result;
  float epsilon;
};
/// It takes both nodes or none.
std::optional<Norm> take_norm(Nodes& nodes);

/// Whether a spec takes it as a positive number.
inline bool is_positive(float number) { return std::isnormal(number) && number > 0; }

/// Whether ptxgen decodes rows of `k` such values.
bool is_weight_format(ggml_type type, std::int64_t k);

/// With the operand `x` and the keys that describe it.
Call call_on_rows(Step& step, std::string_view op, const Array& rows);

/// Gives an `elementwise` or an `einsum` its inputs. One kernel serves all their shapes and strides.
void add_inputs(Call& call, const std::vector<Array>& inputs);
/// Launches an `elementwise` on arrays of one shape.
void apply(Step& step, Call call, const Array& to, const std::vector<Array>& inputs);

// These give the array itself if they can, and else a copy. It holds floats or integers.
Array dense(Step& step, const Array& array);
Array with_row_stride(Step& step, const Array& array);
Array by_whole_tokens(Step& step, const Array& heads);

/// Of [sequences, tokens, heads, head_dim]: whether each token is dense, and they are evenly spaced.
bool has_whole_tokens(const Array& heads);

inline constexpr std::int64_t kMostCacheRows = 1 << 24;
inline bool is_cache_type(ggml_type type) { return type == GGML_TYPE_F16 || type == GGML_TYPE_BF16; }

}  // namespace ptxgen::ggml
