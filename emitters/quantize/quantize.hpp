// The quantize operation. It has no schedule to tune.
#pragma once

#include <string>

#include "emitters/kit/job.hpp"
#include "emitters/quantize/problem.hpp"

namespace ptxgen::emitters {

void describe(const QuantizeProblem& problem, model::Kernel& kernel);
std::string to_string(const QuantizeProblem& problem);
Emitted emit(const QuantizeProblem& problem, const Job& job);

/// Each for its own type of output.
Emitted emit_q8_1(const QuantizeProblem& quantize, const Job& job);
Emitted emit_e4m3(const QuantizeProblem& quantize, const Job& job);

}  // namespace ptxgen::emitters
