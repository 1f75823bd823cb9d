#pragma once

#include <cstdint>

#include "runtime/model/weight_format.hpp"

namespace ptxgen::generator {

/// Weight `i` of one block of a GGUF format, in the reference's own reading. docs/formats.md has the layouts.
double decode_in_block(model::WeightKind kind, const std::uint8_t* block, int i);

}  // namespace ptxgen::generator
