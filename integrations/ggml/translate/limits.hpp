// What specs accept.
#pragma once

#include <cmath>
#include <cstdint>

#include "ggml.h"

namespace ptxgen::ggml {

/// Whether a spec takes it as a positive number.
inline bool is_positive(float number) { return std::isnormal(number) && number > 0; }

/// Whether ptxgen decodes rows of `k` such values.
bool is_weight_format(ggml_type type, std::int64_t k);

inline constexpr std::int64_t kMostCacheRows = 1 << 24;

}  // namespace ptxgen::ggml
