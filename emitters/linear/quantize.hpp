#pragma once

#include "emitters/emit.hpp"

namespace ptxgen::emitters {

void describe(const QuantizeProblem& problem, model::Kernel& kernel);

std::string to_string(const QuantizeProblem& problem);

/// Each for its own type of output.
Emitted emit_quantize_q8_1(const Problem& problem, const ptx::Target& target);
Emitted emit_quantize_e4m3(const Problem& problem, const ptx::Target& target);

Emitted emit_quantize(const Problem& problem, const ptx::Target& target);

}  // namespace ptxgen::emitters
