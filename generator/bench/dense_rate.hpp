#pragma once

#include <optional>

#include "generator/bench/timer.hpp"

namespace ptxgen::generator {

/// The flops per microsecond of a large dense bf16 product in cuBLAS. Nothing if that is not installed, or has no such
/// product for this GPU.
std::optional<double> measure_dense_rate(const runtime::Context& context, const Timer& timer);

}  // namespace ptxgen::generator
