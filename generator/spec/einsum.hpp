#pragma once

#include "generator/spec/operations.hpp"

namespace ptxgen::generator {

Operation einsum_operation();

}  // namespace ptxgen::generator
