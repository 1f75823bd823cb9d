#include "emitters/linear/stages.hpp"

#include <fmt/format.h>

#include "emitters/linear/stage_kernels.hpp"
#include "ir/dsl/convert.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;
using Values = std::vector<F32>;
using Names = std::vector<std::string>;

/// 1 / (1 + e^-g) by Newton's method, since a division branches, and is slow at large g.
F32 sigmoid(const F32& g) {
  const F32 tail = exponential(-F32{abs(g)}), sum = 1.0F + tail;
  F32 inverse = fma(fma(sum, 32.0F / 99, -16.0F / 11), sum, 70.0F / 33);  // within 1 in 99, from 1 to 2
  for (int i = 0; i < 2; ++i) inverse = fma(inverse, fma(-sum, inverse, 1.0F), inverse);
  return select(g < 0.0F, tail * inverse, inverse);
}

std::string text(const Bias& /*bias*/) { return "bias"; }
Names operands(const Bias& /*bias*/) { return {"bias"}; }

Values run(const Bias& /*bias*/, const Values& values, const OutputPlace& place, const StageOperand& operand) {
  return {select(place.has_matrix, values[0] + operand("bias"), 0.0F)};
}

std::string text(const Gate& gate) { return gate.limit ? fmt::format("swiglu limit={}", *gate.limit) : "swiglu"; }
Names operands(const Gate& /*gate*/) { return {}; }

// The limits are selections, since `min` and `max` would drop a NaN.
Values run(const Gate& gate, const Values& values, const OutputPlace& /*place*/, const StageOperand& /*operand*/) {
  F32 u = values[0], g = values[1];
  if (const auto limit = gate.limit) {
    g = select(g > *limit, *limit, g);
    u = select(u > *limit, *limit, select(u < -*limit, -*limit, u));
  }
  return {g * sigmoid(g) * u};
}

}  // namespace

std::string to_string(const OutputStage& stage) {
  return std::visit([](const auto& own) { return text(own); }, stage);
}

Names operands_of(const OutputStage& stage) {
  return std::visit([](const auto& own) { return operands(own); }, stage);
}

Values run_stage(const OutputStage& stage, const Values& values, const OutputPlace& place,
                 const StageOperand& operand) {
  return std::visit([&](const auto& own) { return run(own, values, place, operand); }, stage);
}

}  // namespace ptxgen::emitters
