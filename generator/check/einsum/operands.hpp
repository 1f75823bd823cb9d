// An einsum's operands on the host. The checks work them out from the problem, not from the manifest that they check.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "emitters/einsum/problem.hpp"
#include "generator/check/operands.hpp"

namespace ptxgen::generator {

struct Tensor {
  std::string name;
  model::Element element = model::Element::F32;
  std::vector<std::int64_t> shape;
  std::vector<std::int64_t> strides;

  std::int64_t count() const;
  std::int64_t element_bytes() const { return info(element).block_bytes; }

  /// In elements: from the lowest that is addressed to the highest, and how many of those lie below [0, ..., 0].
  std::int64_t span() const;
  std::int64_t origin() const;
  std::int64_t bytes() const { return span() * element_bytes(); }
};

/// Calls `visit` with the offset of each element, in elements.
template <class Visit>
void for_each_element(const Tensor& tensor, Visit visit, std::size_t axis = 0, std::int64_t offset = 0) {
  if (axis == tensor.shape.size()) return visit(offset);
  for (std::int64_t i = 0; i < tensor.shape[axis]; ++i) {
    for_each_element(tensor, visit, axis + 1, offset + i * tensor.strides[axis]);
  }
}

std::vector<std::int64_t> row_major_strides(const std::vector<std::int64_t>& shape);

/// If not, the variable is a stride.
inline bool is_named_extent(const model::Variable& variable) { return variable.min == 0; }

inline bool takes_strides_at_launch(const emitters::EinsumOperand& operand) {
  return !operand.strides.empty() && operand.strides[0].variable != emitters::EinsumSize::kFixed;
}

/// `sizes`, with every other variable added: extents at their typical values, and strides of dense operands.
Sizes with_defaults(const emitters::EinsumProblem& problem, Sizes sizes);

/// One for each axis. Here and below, `sizes` names every variable.
std::vector<std::int64_t> extents_at(const emitters::EinsumProblem& problem, const Sizes& sizes);

/// The inputs, then the output.
std::vector<Tensor> tensors_at(const emitters::EinsumProblem& problem, const Sizes& sizes);

/// That of alpha and beta.
model::Element scalar_element(const emitters::EinsumProblem& problem);

/// Random inputs, each from its lowest element to its highest. However many there are, their products neither leave
/// the range of a float type nor wrap to zero. An einsum that accumulates also gets `out`, `alpha` and `beta`.
Operands seeded_inputs(const emitters::EinsumProblem& problem, const Sizes& sizes, std::uint64_t seed);

}  // namespace ptxgen::generator
