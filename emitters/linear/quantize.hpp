#pragma once

#include "emitters/emit.hpp"

namespace ptxgen::emitters {

void describe(const QuantizeProblem& problem, model::Kernel& kernel);

Emitted emit_quantize(const Problem& problem, const ptx::Target& target);

}  // namespace ptxgen::emitters
