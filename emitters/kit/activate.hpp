#pragma once

#include "emitters/kit/activation.hpp"
#include "ptxgen/dsl/value.hpp"

namespace ptxgen::emitters {

dsl::F32 sigmoid(const dsl::F32& value);
dsl::F32 activate(Activation::Function function, const dsl::F32& value);

}  // namespace ptxgen::emitters
