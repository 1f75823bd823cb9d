// The checks of an operation whose operands are matrices, sized by m, n and k.
#pragma once

#include <algorithm>
#include <cmath>

#include "generator/check/checker.hpp"
#include "generator/check/reference.hpp"

namespace ptxgen::generator {

class MatrixChecker : public Checker {
 public:
  MatrixChecker(std::vector<model::Variable> variables, emitters::Extent m, emitters::Extent n, emitters::Extent k)
      : variables_(std::move(variables)), m_(m), n_(n), k_(k) {}

  /// A ranged size is at its largest. Here `sizes` may leave any variable out.
  Sizes with_defaults(Sizes sizes) const final;
  std::optional<Shape> shape(const Sizes& sizes) const final { return shape_at(sizes); }
  Shape shape_at(const Sizes& sizes) const;

  /// Both sides of each guard's edge, with the other variables small; each variable at its least; and each at its
  /// largest, or as near to that as `products` allows. Edges are left out only where the operands would take gigabytes
  /// more than at the least sizes.
  std::vector<Sizes> covering_sizes(std::span<const model::Variable> variables,
                                    std::span<const model::Variant> variants, double products) const final;

  Judge judge(const Sizes& sizes, const Operands& operands, std::int64_t budget) const final;
  Reference reference(const Sizes& sizes, const Operands& operands, std::int64_t budget = kDefaultBudget) const;

  virtual Layouts layouts(const Sizes& sizes) const = 0;

 private:
  /// A sample of the outputs that takes about `budget` products, each with its exact value and its bound.
  virtual std::vector<Reference::Expected> expect(const Layouts& layouts, const Operands& operands,
                                                  std::int64_t budget) const = 0;

  std::vector<model::Variable> variables_;
  emitters::Extent m_, n_, k_;
};

inline Matrix dense(model::Element element, std::int64_t rows, std::int64_t columns) {
  return {element, rows, columns, columns};
}

/// What keeping and judging one output costs. It bounds the memory when k is small.
inline constexpr std::int64_t kProductsPerOutput = 64;
/// However small the budget.
inline constexpr std::int64_t kFewestPerAxis = 16;

inline std::vector<std::int64_t> sample_axis(std::int64_t count, std::int64_t wanted) {
  return sample_indices(count, std::max(wanted, kFewestPerAxis));
}

inline double largest_magnitude(std::span<const double> values) {
  double largest = 0;
  for (const double value : values) largest = std::max(largest, std::abs(value));
  return largest;
}

}  // namespace ptxgen::generator
