#include "emitters/linear/stages.hpp"

#include <stdexcept>

#include <fmt/format.h>

#include "emitters/kit/activate.hpp"
#include "emitters/linear/stage_kernels.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;
using Values = std::vector<F32>;
using Operand = std::optional<StageOperand>;
using Shape = StageOperand::Shape;

std::string text(const Bias& /*stage*/) { return "bias"; }
Operand operand(const Bias& /*stage*/) { return {{"bias", Shape::WeightRows}}; }

Values run(const Bias& /*stage*/, Values values, const OutputPlace& place, const StageValue& bias) {
  for (int branch = 0; branch < std::ssize(values); ++branch)
    values[branch] = select(place.has_matrix, values[branch] + bias(branch), 0.0F);
  return values;
}

std::string text(const Gate& gate) {
  std::string all{name_of(gate.formula, Gate::kNames)};
  if (gate.limit) all += fmt::format(" limit={}", *gate.limit);
  if (gate.formula == Gate::Formula::SwigluOai) all += fmt::format(" alpha={}", gate.alpha);
  if (gate.layout != Gate::Layout::Apart) all += fmt::format(" layout={}", name_of(gate.layout, Gate::kLayoutNames));
  return all;
}
Operand operand(const Gate& /*stage*/) { return {}; }

// The limits are selections, since `min` and `max` would drop a NaN.
Values run(const Gate& gate, const Values& values, const OutputPlace& /*place*/, const StageValue& /*operand*/) {
  F32 u = values[0], g = values[1];
  if (const auto limit = gate.limit) {
    g = select(g > *limit, *limit, g);
    u = select(u > *limit, *limit, select(u < -*limit, -*limit, u));
  }
  switch (gate.formula) {
    case Gate::Formula::Swiglu:
      return {activate(Activation::Function::Silu, g) * u};
    case Gate::Formula::Geglu:
      return {activate(Activation::Function::GeluTanh, g) * u};
    case Gate::Formula::SwigluOai:
      return {g * sigmoid(g * gate.alpha) * (u + 1.0F)};
  }
  throw std::logic_error("a gate has no formula");
}

std::string text(const Activation& stage) { return std::string{name_of(stage.function, Activation::kNames)}; }
Operand operand(const Activation& /*stage*/) { return {}; }

Values run(const Activation& stage, const Values& values, const OutputPlace& /*place*/, const StageValue& /*operand*/) {
  return {activate(stage.function, values[0])};
}

std::string text(const Combine& /*stage*/) { return "combine"; }
Operand operand(const Combine& /*stage*/) { return {{"route_weights", Shape::Slots}}; }

// The weight of a slot that names no expert may be anything.
Values run(const Combine& /*stage*/, const Values& values, const OutputPlace& place, const StageValue& weight) {
  return {select(place.has_matrix, values[0] * weight(0), 0.0F)};
}

std::string text(const Residual& /*stage*/) { return "residual"; }
Operand operand(const Residual& /*stage*/) { return {{"residual", Shape::Output}}; }

Values run(const Residual& /*stage*/, const Values& values, const OutputPlace& /*place*/, const StageValue& residual) {
  return {values[0] + residual(0)};
}

}  // namespace

std::string to_string(const OutputStage& stage) {
  return std::visit([](const auto& own) { return text(own); }, stage);
}

Operand operand_of(const OutputStage& stage) {
  return std::visit([](const auto& own) { return operand(own); }, stage);
}

Values run_stage(const OutputStage& stage, const Values& values, const OutputPlace& place, const StageValue& operand) {
  return std::visit([&](const auto& own) { return run(own, values, place, operand); }, stage);
}

}  // namespace ptxgen::emitters
