#include "generator/check/checker.hpp"

#include <algorithm>

#include "emitters/einsum/einsum.hpp"
#include "generator/check/einsum/coverage.hpp"
#include "generator/check/einsum/reference.hpp"

namespace ptxgen::generator {
namespace {

using emitters::EinsumProblem;

class EinsumChecker final : public Checker {
 public:
  explicit EinsumChecker(EinsumProblem einsum) : einsum_(std::move(einsum)) {}

  Sizes with_defaults(Sizes sizes) const override { return generator::with_defaults(einsum_, std::move(sizes)); }
  std::optional<Shape> shape(const Sizes& /*sizes*/) const override { return std::nullopt; }

  std::vector<Sizes> covering_sizes(std::span<const model::Variable> /*variables*/,
                                    std::span<const model::Variant> /*variants*/, double products) const override {
    return generator::covering_sizes(einsum_, products);
  }

  Operands seeded_operands(const Sizes& sizes, std::uint64_t seed, Operands /*given*/) const override {
    return seeded_inputs(einsum_, sizes, seed);
  }

  Judge judge(const Sizes& sizes, const Operands& operands, std::int64_t budget) const override {
    return std::bind_front(&EinsumReference::judge, EinsumReference{einsum_, sizes, operands, budget});
  }

  /// The flops are those of the tree that would be chosen for these sizes.
  Work work(const Sizes& sizes, std::optional<std::int64_t> /*named*/) const override {
    EinsumProblem problem = einsum_;
    Work work{.defaults_are_typical = true};
    const std::vector<Tensor> tensors = tensors_at(problem, sizes);
    for (const Tensor& tensor : tensors) work.bytes += std::min(tensor.count(), tensor.span()) * tensor.element_bytes();
    if (std::ranges::any_of(tensors, [](const Tensor& tensor) { return tensor.count() == 0; })) return work;
    for (auto& [range, typical, is_guessed] : problem.variables) {
      if (is_named_extent(range)) typical = sizes.at(range.name);
    }
    work.flops = emitters::planned_flops(problem);
    return work;
  }

  Yardstick yardstick(const Sizes& /*sizes*/) const override {
    using Inputs = DenseProduct::Inputs;
    if (is_integer(einsum_.output.element)) return {.is_copy = true};
    if (scalar_element(einsum_) == model::Element::F64) return {true, Inputs::F64};
    const auto is_f32 = [](const emitters::EinsumOperand& input) {
      return real_element(input.element) == model::Element::F32;
    };
    return {true, std::ranges::any_of(einsum_.inputs, is_f32) ? Inputs::F32 : Inputs::Bf16};
  }

 private:
  EinsumProblem einsum_;
};

}  // namespace

std::unique_ptr<Checker> make_checker(const EinsumProblem& einsum, const std::vector<model::Variable>& /*variables*/) {
  return std::make_unique<EinsumChecker>(einsum);
}

}  // namespace ptxgen::generator
