// The checks of an operation whose operands are matrices, sized by m, n and k.
#pragma once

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

}  // namespace ptxgen::generator
