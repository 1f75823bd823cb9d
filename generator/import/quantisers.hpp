// Each quantiser's names for its tensors, and the settings that tell its layouts apart.
#pragma once

#include "generator/import/format_reading.hpp"

namespace ptxgen::generator {

Obstacle read_awq(const FormatReading& reading);
Obstacle read_gptq(const FormatReading& reading);

// compressed-tensors' formats.
Obstacle read_packed_integers(const FormatReading& reading);
Obstacle read_int8(const FormatReading& reading);
Obstacle read_compressed_nvfp4(const FormatReading& reading);

Obstacle read_modelopt_nvfp4(const FormatReading& reading);

/// As compressed-tensors and Quark store it.
Obstacle read_mxfp4_bytes(const FormatReading& reading);

}  // namespace ptxgen::generator
