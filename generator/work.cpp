#include "generator/work.hpp"

#include <algorithm>

#include "emitters/einsum/einsum.hpp"
#include "generator/check/einsum_operands.hpp"

namespace ptxgen::generator {
namespace {

/// The flops are those of the tree that would be chosen for these sizes.
Work einsum_work(emitters::EinsumProblem problem, const Sizes& sizes) {
  Work work;
  const std::vector<Tensor> tensors = tensors_at(problem, sizes);
  for (const Tensor& tensor : tensors) work.bytes += std::min(tensor.count(), tensor.span()) * tensor.element_bytes();
  if (std::ranges::any_of(tensors, [](const Tensor& tensor) { return tensor.count() == 0; })) return work;
  for (auto& [range, typical] : problem.variables) {
    if (is_named_extent(range)) typical = sizes.at(range.name);
  }
  work.flops = emitters::planned_flops(problem);
  return work;
}

}  // namespace

Work work_at(const emitters::Problem& problem, const Sizes& sizes, std::optional<std::int64_t> named) {
  if (const auto* einsum = std::get_if<emitters::EinsumProblem>(&problem.operation)) {
    return einsum_work(*einsum, with_defaults(problem, sizes));
  }
  const auto* linear = std::get_if<emitters::LinearProblem>(&problem.operation);
  const auto [m, n, k] = shape_at(problem, sizes);
  Work work;
  for (const auto& [name, matrix] : layouts_at(problem, sizes)) {
    const bool is_weight = name.starts_with("w") || name.starts_with("scales");
    std::int64_t bytes = matrix.rows * matrix.row_bytes();
    if (linear && linear->routed() && (is_weight || name == "bias")) {
      bytes = bytes / linear->matrices() * named.value_or(std::min(linear->matrices(), m * linear->slots()));
    }
    work.bytes += bytes;
    if (is_weight) work.weight_bytes += bytes;
  }
  if (linear) work.flops = 2 * static_cast<double>(m * linear->slots() * n) * static_cast<double>(linear->planes() * k);
  return work;
}

}  // namespace ptxgen::generator
