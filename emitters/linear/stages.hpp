// What a linear does to its products on their way to y. stages.cpp has each one's name, operands and arithmetic, and
// `LinearOperands::result` runs them for every skeleton.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace ptxgen::emitters {

/// Adds the operand `bias`.
struct Bias {};

/// Makes one value of two: silu(min(g, limit)) * clamp(u, -limit, limit), where u is the product with the weights and g
/// that with their `_gate` twins.
struct Gate {
  std::optional<float> limit;  ///< Positive and finite.
};

struct Activation {
  enum class Function : std::uint8_t { Silu, Gelu, GeluTanh, Relu, Relu2 };
  static constexpr auto kNames = std::to_array<std::string_view>({"silu", "gelu", "gelu_tanh", "relu", "relu2"});

  Function function;
};

using OutputStage = std::variant<Bias, Gate, Activation>;

/// With its parameters, as in a manifest.
std::string to_string(const OutputStage& stage);

/// The operands that it adds. Each has a value of the output's type for every row of the weights.
std::vector<std::string> operands_of(const OutputStage& stage);

}  // namespace ptxgen::emitters
