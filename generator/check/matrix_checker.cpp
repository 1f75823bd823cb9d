#include "generator/check/matrix_checker.hpp"

#include <algorithm>
#include <functional>

#include "generator/check/coverage.hpp"

namespace ptxgen::generator {

Sizes MatrixChecker::with_defaults(Sizes sizes) const {
  for (const model::Variable& variable : variables_) sizes.emplace(variable.name, variable.max);
  return sizes;
}

Shape MatrixChecker::shape_at(const Sizes& sizes) const {
  const auto size = [&](std::string_view name, emitters::Extent extent) {
    const auto given = sizes.find(name);
    return extent.ranged && given != sizes.end() ? given->second : extent.max;
  };
  return {size("m", m_), size("n", n_), size("k", k_)};
}

std::vector<Sizes> MatrixChecker::covering_sizes(std::span<const model::Variable> variables,
                                                 std::span<const model::Variant> variants, double products) const {
  return sizes_at_edges(variables, variants, products, [&](const Sizes& sizes) {
    Effort effort;
    for (const auto& [name, matrix] : layouts(sizes)) effort.bytes += matrix.bytes();
    const auto [m, n, k] = shape_at(sizes);
    effort.products = std::max(work(sizes, std::nullopt).flops / 2, static_cast<double>(m * k));
    return effort;
  });
}

Reference MatrixChecker::reference(const Sizes& sizes, const Operands& operands, std::int64_t budget) const {
  const Layouts all = layouts(sizes);
  return {all.at("y"), all.contains("y_scales") ? all.at("y_scales") : Matrix{}, expect(all, operands, budget)};
}

Judge MatrixChecker::judge(const Sizes& sizes, const Operands& operands, std::int64_t budget) const {
  return std::bind_front(&Reference::judge, reference(sizes, operands, budget));
}

}  // namespace ptxgen::generator
