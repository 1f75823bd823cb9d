#include "emitters/kit/activate.hpp"

#include <stdexcept>

#include "ptxgen/dsl/convert.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;

/// The normal distribution's share below `value`, to within 1e-6. Its tail's logarithm is nearly a parabola.
F32 normal_share(const F32& value) {
  constexpr std::array kFitted{-5.162064e-4F, 5.5127631e-3F, -3.6833118e-2F, -0.31816965F, -0.79789209F, -0.69314751F};
  constexpr float kFarthest = 6;
  F32 logarithm = 2.1975256e-5F;
  for (const float coefficient : kFitted) logarithm = fma(logarithm, abs(value), coefficient);
  const F32 tail = select(abs(value) < kFarthest, exponential(logarithm), 0.0F);
  return select(value < 0.0F, tail, 1.0F - tail);
}

}  // namespace

F32 sigmoid(const F32& value) { return reciprocal(1.0F + exponential(-value)); }

F32 activate(Activation::Function function, const F32& value) {
  using enum Activation::Function;
  const F32 positive = select(value < 0.0F, 0.0F, value);
  switch (function) {
    case Silu:
      return value * sigmoid(value);
    case Gelu:
      return value * normal_share(value);
    case GeluTanh:
      return value * sigmoid(value * fma(value * value, 0.044715F * 1.5957691F, 1.5957691F));  // sqrt(8 / pi)
    case Relu:
      return positive;
    case Relu2:
      return positive * positive;
  }
  throw std::logic_error("an activation has no function");
}

}  // namespace ptxgen::emitters
