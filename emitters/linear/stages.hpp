// What a linear does to its products on their way to y. stages.cpp has each one's name, operands and arithmetic, and
// `LinearOperands::run` runs them for every skeleton.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "emitters/kit/activation.hpp"

namespace ptxgen::emitters {

/// A choice's word in a spec. `names` are in the order of its enumeration.
template <class Choice, std::size_t kCount>
std::string_view name_of(Choice choice, const std::array<std::string_view, kCount>& names) {
  return names.at(static_cast<std::size_t>(choice));
}

/// Adds the operand `bias` to each branch.
struct Bias {};

/// Makes one value of two: u is the product with the up branch, and g that with the gate's.
struct Gate {
  enum class Formula : std::uint8_t { Swiglu, Geglu, SwigluOai };
  static constexpr auto kNames = std::to_array<std::string_view>({"swiglu", "geglu", "swiglu_oai"});
  /// The gate's rows are in operands of their own; or they are the first half, or the even rows, of one matrix.
  enum class Layout : std::uint8_t { Apart, Halves, Interleaved };
  static constexpr auto kLayoutNames = std::to_array<std::string_view>({"apart", "halves", "interleaved"});

  Formula formula = Formula::Swiglu;
  Layout layout = Layout::Apart;
  std::optional<float> limit;  ///< Positive and finite. It clamps g from above, and u on both sides.
  float alpha = 1;             ///< Only `SwigluOai` has another.
};

/// Multiplies a slot's value by its entry of `route_weights`. The stages after it get the sum over a token's slots.
struct Combine {};

/// Adds the operand `residual`.
struct Residual {};

using OutputStage = std::variant<Bias, Gate, Activation, Combine, Residual>;

/// With its parameters, as in a manifest.
std::string to_string(const OutputStage& stage);

struct StageOperand {
  enum class Shape : std::uint8_t {
    WeightRows,  ///< A value of the output's type for each row of weights, with a twin where those have one.
    Slots,       ///< An f32 for each slot of each token.
    Output,      ///< Like y, and it may be y.
  };

  std::string name;
  Shape shape;
};

std::optional<StageOperand> operand_of(const OutputStage& stage);

}  // namespace ptxgen::emitters
