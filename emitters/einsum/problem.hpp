// An einsum, with its equation resolved: labels and ellipses have become numbered axes.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "emitters/kit/activation.hpp"
#include "emitters/kit/pins.hpp"
#include "ptxgen/model/expression.hpp"
#include "runtime/model/element.hpp"

namespace ptxgen::emitters {

/// A number, or a launch variable.
struct EinsumSize {
  static constexpr int kFixed = -1;

  std::int64_t value = 0;
  int variable = kFixed;  ///< An index into `EinsumProblem::variables`; `value` is then unused.
};

struct EinsumVariable {
  model::Variable range;     ///< An extent's `min` is 0; a stride's is negative.
  std::int64_t typical = 1;  ///< For an extent, the value that schedules and trees are chosen for. At least 1.
  bool is_guessed = false;   ///< The spec gives no `typical`, so other sizes are as likely.
};

struct EinsumAxis {
  std::string label;  ///< A character in UTF-8, or "...0" and so on for the axes of an ellipsis.
  EinsumSize extent;
};

struct EinsumOperand {
  /// A dimension of extent 1 that meets a longer axis.
  static constexpr int kBroadcast = -1;

  /// For each dimension, an index into `EinsumProblem::axes`, or kBroadcast. A diagonal repeats one.
  std::vector<int> axes;
  /// In elements, one for each dimension; or none, for a dense row-major operand. The output's are positive.
  std::vector<EinsumSize> strides;
  model::Element element = model::Element::F32;
  bool conjugate = false;  ///< Only of a complex input.
};

/// Steps that each take some operands out of their list, by position, and put the result at its end. One is left.
using EinsumPath = std::vector<std::vector<int>>;

enum class EinsumRoute : std::uint8_t { Auto, Generic, Tree, Gemm };

/// out = the sum, over the axes that `output` lacks, of the product of the inputs. Some input has every axis.
struct EinsumProblem {
  static constexpr std::string_view kName = "einsum";
  static constexpr PartKind kParts = PartKind::Steps;

  std::string equation;                   ///< For people: without spaces, and with its output spelled out.
  std::vector<EinsumVariable> variables;  ///< Named extents in order of first use, then strides as "in0.strides[1]".
  std::vector<EinsumAxis> axes;           ///< At most kMostEinsumAxes.
  std::vector<EinsumOperand> inputs;      ///< From 1 to kMostEinsumInputs. All are integers, or none.
  EinsumOperand output;
  EinsumRoute route = EinsumRoute::Auto;
  std::int64_t workspace_limit = std::int64_t{256} << 20;
  bool round_intermediates = false;  ///< A tree of f16 or bf16 keeps its temporaries in that type, not in f32.
  bool accumulates = false;          ///< out = alpha * that + beta * out.
  std::optional<EinsumPath> path;

  /// The inputs, and then the output.
  std::size_t operands() const { return inputs.size() + 1; }
  const EinsumOperand& operand(std::size_t index) const { return index < inputs.size() ? inputs[index] : output; }
  EinsumOperand& operand(std::size_t index) { return index < inputs.size() ? inputs[index] : output; }
};

inline constexpr int kMostEinsumInputs = 4096, kMostEinsumAxes = 8192;
inline constexpr int kMostEinsumRank = 64;  ///< Of one operand.

/// out = activation(factor * clamp(in0, min, max) + offset), joined with in1 by the operator if there is one.
struct ElementwiseProblem {
  static constexpr std::string_view kName = "elementwise";
  static constexpr bool kIsUntuned = true;

  enum class Operator : std::uint8_t { Add, Subtract, Multiply, Divide };
  static constexpr auto kOperatorNames = std::to_array<std::string_view>({"add", "subtract", "multiply", "divide"});

  EinsumProblem layout;  ///< The operands, which are floats, as those of a product with no sum.
  std::optional<Activation::Function> activation;
  std::optional<Operator> joined_by;
  std::optional<float> min, max, factor, offset;
};

}  // namespace ptxgen::emitters
