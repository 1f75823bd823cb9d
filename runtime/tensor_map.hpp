#pragma once

#include "runtime/driver.hpp"
#include "runtime/model/plan.hpp"

namespace ptxgen::runtime {

/// Throws DriverTooOld if the code has a tensor map and the driver cannot encode one.
void check_can_encode(const Driver& driver, const model::Code& code);

/// Describes the tensor at `address` for TMA. What a box reads outside the tensor is zero.
void encode_tensor_map(const Driver& driver, const model::TensorMap& map, const model::PlannedTensor& tensor,
                       cu::Address address, cu::TensorMap& encoded);

}  // namespace ptxgen::runtime
