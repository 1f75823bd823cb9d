#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "generator/check/checker.hpp"
#include "generator/check/codec.hpp"
#include "generator/check/einsum/coverage.hpp"
#include "generator/check/einsum/reference.hpp"
#include "generator/check/stage_bounds.hpp"

namespace ptxgen::generator {
namespace {

using emitters::ElementwiseProblem;
using Place = std::vector<std::int64_t>;

double join(ElementwiseProblem::Operator how, double first, double second) {
  using enum ElementwiseProblem::Operator;
  // clang-format off
  switch (how) {
    case Add:      return first + second;
    case Subtract: return first - second;
    case Multiply: return first * second;
    case Divide:   return first / second;
  }
  // clang-format on
  throw std::logic_error("an operator has no reference");
}

/// The input's axes line up with the last of the output's.
double value_at(const Tensor& input, const Operands& operands, const Place& place) {
  std::int64_t offset = input.origin();
  for (std::size_t i = 0; i < input.shape.size(); ++i) {
    if (input.shape[i] != 1) offset += place[place.size() - input.shape.size() + i] * input.strides[i];
  }
  return decode(input.element, operands.at(input.name).data(), offset);
}

class ElementwiseChecker final : public Checker {
 public:
  explicit ElementwiseChecker(ElementwiseProblem problem) : problem_(std::move(problem)) {}

  Sizes with_defaults(Sizes sizes) const override {
    return generator::with_defaults(problem_.layout, std::move(sizes));
  }
  std::optional<Shape> shape(const Sizes& /*sizes*/) const override { return std::nullopt; }
  Yardstick yardstick(const Sizes& /*sizes*/) const override { return {.is_copy = true}; }

  std::vector<Sizes> covering_sizes(std::span<const model::Variable> /*variables*/,
                                    std::span<const model::Variant> /*variants*/, double products) const override {
    return generator::covering_sizes(problem_.layout, products);
  }

  Operands seeded_operands(const Sizes& sizes, std::uint64_t seed, Operands /*given*/) const override {
    return seeded_inputs(problem_.layout, sizes, seed);
  }

  // An activation's error is a share of its argument, or of its result.
  Judge judge(const Sizes& sizes, const Operands& operands, std::int64_t budget) const override {
    const std::vector<Tensor> all = tensors_at(problem_.layout, sizes);
    const auto result = [&](const Place& place) {
      const double clamped = std::clamp<double>(value_at(all[0], operands, place), problem_.min.value_or(-HUGE_VALF),
                                                problem_.max.value_or(HUGE_VALF));
      const double first = clamped * problem_.factor.value_or(1) + problem_.offset.value_or(0);
      const double activated = problem_.activation ? activate(*problem_.activation, {first}).exact : first;
      const double size = std::max(std::abs(first), std::abs(activated));
      if (!problem_.joined_by) return Exact{activated, size * size};
      const double second = value_at(all[1], operands, place), exact = join(*problem_.joined_by, activated, second);
      const double moved = join(*problem_.joined_by, activated + size, second) - exact;
      return Exact{exact, moved * moved};
    };
    return std::bind_front(&EinsumReference::judge, EinsumReference{problem_.layout, sizes, budget, result});
  }

  Work work(const Sizes& sizes, std::optional<std::int64_t> /*named*/) const override {
    Work work{.defaults_are_typical = true};
    for (const Tensor& tensor : tensors_at(problem_.layout, sizes))
      work.bytes += std::min(tensor.count(), tensor.span()) * tensor.element_bytes();
    return work;
  }

 private:
  ElementwiseProblem problem_;
};

}  // namespace

std::unique_ptr<Checker> make_checker(const ElementwiseProblem& problem,
                                      const std::vector<model::Variable>& /*variables*/) {
  return std::make_unique<ElementwiseChecker>(problem);
}

}  // namespace ptxgen::generator
