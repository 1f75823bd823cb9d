// Which way round a model's matrices lie. A kernel reads [n, k], but some models store [k, n] under the same names.
#pragma once

#include "generator/import/layers.hpp"

namespace ptxgen::generator {

/// Leaves out the layers that are transposed, or may be. Experts whose names do not say which projection they are get
/// their role from their shapes, or are left out too.
void settle_orientation(const Checkpoint& checkpoint, Survey& survey);

}  // namespace ptxgen::generator
