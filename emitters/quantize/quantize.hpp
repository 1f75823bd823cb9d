// The quantize operation. It has no schedule to tune.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "emitters/kit/job.hpp"
#include "emitters/quantize/problem.hpp"

namespace ptxgen::emitters {

void describe(const QuantizeProblem& problem, model::Kernel& kernel);
std::string to_string(const QuantizeProblem& problem);
Emitted emit(const QuantizeProblem& problem, const Job& job);

inline std::string tuning_key(const QuantizeProblem& /*problem*/) { return "quantize"; }
inline std::vector<Part> tunable_parts(const QuantizeProblem& /*problem*/) { return {}; }
inline std::vector<Candidate> candidates(const QuantizeProblem& /*problem*/, const Job& /*job*/, const Part& /*part*/) {
  return {};
}
inline std::optional<std::string> refusal(const QuantizeProblem& /*problem*/, const Job& /*job*/, const Pin& /*pin*/) {
  return "quantize has no schedule";
}

/// Each for its own type of output.
Emitted emit_q8_1(const QuantizeProblem& quantize, const Job& job);
Emitted emit_e4m3(const QuantizeProblem& quantize, const Job& job);

}  // namespace ptxgen::emitters
