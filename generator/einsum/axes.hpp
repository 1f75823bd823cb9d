// What an equation means at given shapes: which dimensions are one axis, and which are broadcast.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "emitters/einsum/problem.hpp"
#include "generator/einsum/equation.hpp"

namespace ptxgen::generator {

using EinsumShape = std::vector<emitters::EinsumSize>;

enum class Reading : std::uint8_t {
  Lenient,  ///< With NumPy's and PyTorch's broadcasts.
  Onnx,
};

/// A problem with dense operands, and the defaults of all else. Axes are numbered in order of first use.
/// Throws EinsumError.
emitters::EinsumProblem resolve_axes(const Equation& equation, std::span<const EinsumShape> shapes,
                                     std::vector<emitters::EinsumVariable> extents, Reading reading);

/// Whether there are two inputs, and both have a label that is summed.
bool is_pair_contraction(const Equation& equation, std::span<const EinsumShape> shapes);

EinsumShape shape_of(const emitters::EinsumProblem& problem, const emitters::EinsumOperand& operand);

}  // namespace ptxgen::generator
