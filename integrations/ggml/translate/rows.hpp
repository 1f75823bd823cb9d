// What other translations share with those of rows.
#pragma once

#include <optional>
#include <string_view>

#include "integrations/ggml/translate/nodes.hpp"
#include "integrations/ggml/translate/step.hpp"

namespace ptxgen::ggml {

/// An RMS norm of f32s and the product with its weight.
struct Norm {
  Node x, weight, result;
  float epsilon;
};
/// It takes both nodes or none.
std::optional<Norm> take_norm(Nodes& nodes);

/// With the operand `x` and the keys that describe it.
Call call_on_rows(Step& step, std::string_view op, const Array& rows);

}  // namespace ptxgen::ggml
