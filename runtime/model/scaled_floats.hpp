#pragma once

#include "runtime/model/weight_rules.hpp"

namespace ptxgen::model {

/// For E4M3 or E2M1 codes under a plane of finite scales: refuses the first that is reserved, or that overflows f32.
void check_scaled_floats(const WeightGeometry& geometry, const MatrixBytes& matrix);

}  // namespace ptxgen::model
