#include "generator/check/stage_bounds.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <stdexcept>

namespace ptxgen::generator {

using emitters::Activation;
using emitters::Gate;

Bounded plus(Bounded value, double addend) { return {value.exact + addend, value.bound + 1e-6 * std::abs(addend)}; }

Bounded activate(Activation::Function function, Bounded value) {
  using enum Activation::Function;
  const auto [v, bound] = value;
  const double positive = v < 0 ? 0 : v, inner = std::sqrt(2 / std::numbers::pi) * (v + 0.044715 * v * v * v);
  // clang-format off
  switch (function) {
    case Silu:     return {v / (1 + std::exp(-v)), 1.1 * bound};
    case Gelu:     return {v * std::erfc(-v / std::numbers::sqrt2) / 2, 1.13 * bound};
    case GeluTanh: return {v * (1 + std::tanh(inner)) / 2, 1.13 * bound};
    case Relu:     return {positive, bound};
    case Relu2:    return {positive * positive, (2 * positive + bound) * bound};
  }
  // clang-format on
  throw std::logic_error("an activation has no reference");
}

// A clamp only narrows an error.
Bounded gated(const Gate& gate, Bounded up, Bounded of_gate) {
  const double limit = gate.limit.value_or(std::numeric_limits<float>::infinity()), alpha = gate.alpha;
  const Bounded g{alpha * std::min(of_gate.exact, limit), alpha * of_gate.bound};
  const auto times_up = [&](Activation::Function function, double added) {
    const Bounded factor = activate(function, g);
    const double u = std::clamp(up.exact, -limit, limit) + added;
    return Bounded{factor.exact * u / alpha,
                   (std::abs(factor.exact) * up.bound + (std::abs(u) + up.bound) * factor.bound) / alpha};
  };
  // clang-format off
  switch (gate.formula) {
    case Gate::Formula::Swiglu:    return times_up(Activation::Function::Silu, 0);
    case Gate::Formula::Geglu:     return times_up(Activation::Function::GeluTanh, 0);
    case Gate::Formula::SwigluOai: return times_up(Activation::Function::Silu, 1);
  }
  // clang-format on
  throw std::logic_error("a gate has no reference");
}

}  // namespace ptxgen::generator
