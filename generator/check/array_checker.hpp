// The checks of an operation whose operands are arrays of plain numbers, with up to three axes.
#pragma once

#include <array>

#include "generator/check/checker.hpp"
#include "generator/check/random.hpp"

namespace ptxgen::generator {

/// [rows, heads, columns]. Strides count values, and that of the columns is 1.
struct Array {
  using Index = std::array<std::int64_t, 3>;
  /// What an element holds before the launch. A NaN makes poison.
  using Draw = std::function<double(const Index& at, Random& random)>;

  std::string name;
  model::OperandRole role;
  model::Element element;
  Index shape;
  std::int64_t row_stride = shape[1] * shape[2], head_stride = shape[2];
  Draw draw = [](const Index& /*at*/, Random& random) { return random.uniform(-1, 1); };

  std::int64_t offset(const Index& at) const { return at[0] * row_stride + at[1] * head_stride + at[2]; }
  std::int64_t values() const { return shape[0] * shape[1] * shape[2]; }
  /// With its gaps.
  std::int64_t bytes() const;
  /// A copy that is drawn in another way.
  Array drawn(Draw how) const;
};

/// A list of `count` inputs.
Array list_of(std::string name, model::Element element, std::int64_t count);
/// Ids for rows of an array that has `rows`. A few are out of range, and no other repeats.
Array::Draw distinct_ids(std::int64_t rows, model::Element element);

/// The operands of one launch, and what a reference expects of it.
class Expectations {
 public:
  Expectations(std::vector<Array> arrays, const Operands& operands)
      : arrays_(std::move(arrays)), operands_(&operands) {}

  // These serve until the reference is done.
  const Operands& operands() const { return *operands_; }
  std::vector<double> row(std::string_view name, std::int64_t index, std::int64_t head = 0) const;
  double entry(std::string_view name, std::int64_t index) const { return row(name, index).front(); }

  /// The bound leaves out the rounding to the array's type. All that is written of an `in_out` operand must be
  /// expected.
  void expect(std::string_view name, const Array::Index& at, double exact, double bound);

  Judge judge() &&;

 private:
  struct Expected {
    Array::Index at;
    double exact, bound;
  };
  const Array& find(std::string_view name) const;
  Verdict verdict(ByteView output) const;

  std::vector<Array> arrays_;
  const Operands* operands_;
  std::map<std::string, std::vector<Expected>> expected_;
  Operands before_;  ///< Of those that are read and written.
};

struct ArraySizes : Shape {
  std::int64_t sequences = 1;
};

class ArrayChecker : public Checker {
 public:
  ArrayChecker(std::vector<model::Variable> variables, emitters::Extent m, emitters::Extent n, emitters::Extent k,
               emitters::Extent sequences = {1})
      : variables_(std::move(variables)), m_(m), n_(n), k_(k), sequences_(sequences) {}

  Sizes with_defaults(Sizes sizes) const final;
  std::optional<Shape> shape(const Sizes& sizes) const final { return shape_at(sizes); }
  std::vector<Sizes> covering_sizes(std::span<const model::Variable> variables,
                                    std::span<const model::Variant> variants, double products) const final;
  Operands seeded_operands(const Sizes& sizes, std::uint64_t seed, Operands given) const override;
  Judge judge(const Sizes& sizes, const Operands& operands, std::int64_t budget) const final;
  Work work(const Sizes& sizes, std::optional<std::int64_t> named) const override;
  Yardstick yardstick(const Sizes& /*sizes*/) const override { return {.is_copy = true}; }

 protected:
  ArraySizes shape_at(const Sizes& sizes) const;

 private:
  /// Those that are written come in the kernel's order.
  virtual std::vector<Array> arrays(const ArraySizes& shape, std::uint64_t seed) const = 0;
  /// In about `budget` products.
  virtual void expect(const ArraySizes& shape, std::int64_t budget, Expectations& launch) const = 0;

  std::vector<model::Variable> variables_;
  emitters::Extent m_, n_, k_, sequences_;
};

/// As many rows as that budget allows, of which each takes `work`.
std::vector<std::int64_t> sample_rows(std::int64_t rows, std::int64_t work, std::int64_t budget);

}  // namespace ptxgen::generator
