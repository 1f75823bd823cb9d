#include "generator/work.hpp"

namespace ptxgen::generator {

Work work_at(const emitters::Problem& problem, const Sizes& sizes) {
  Work work;
  for (const auto& [name, matrix] : layouts_at(problem, sizes)) {
    const std::int64_t bytes = matrix.rows * matrix.row_bytes();
    work.bytes += bytes;
    if (name == "w" || name == "scales") work.weight_bytes += bytes;
  }
  if (std::holds_alternative<emitters::LinearProblem>(problem.operation)) {
    const auto [m, n, k] = shape_at(problem, sizes);
    work.flops = 2 * static_cast<double>(m * n) * static_cast<double>(k);
  }
  return work;
}

}  // namespace ptxgen::generator
