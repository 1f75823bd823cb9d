// Each part of a set is checked as the linear that it is.
#include <algorithm>

#include <fmt/format.h>

#include "generator/check/matrix_checker.hpp"

namespace ptxgen::generator {
namespace {

using emitters::LinearProblem;
using emitters::LinearSetProblem;

class SetChecker final : public Checker {
 public:
  SetChecker(const LinearSetProblem& set, const std::vector<model::Variable>& variables) : parts_(set.parts) {
    for (const LinearProblem& part : parts_) checkers_.push_back(make_checker(part, variables));
  }

  Sizes with_defaults(Sizes sizes) const override { return checkers_.front()->with_defaults(std::move(sizes)); }

  std::optional<Shape> shape(const Sizes& sizes) const override {
    Shape all = checkers_.front()->shape(sizes).value();
    for (std::size_t i = 1; i < parts_.size(); ++i) all.n += parts_[i].n.max;
    return all;
  }

  std::vector<Sizes> covering_sizes(std::span<const model::Variable> variables,
                                    std::span<const model::Variant> variants, double products) const override {
    const auto largest = std::ranges::max_element(parts_, {}, [](const LinearProblem& part) { return part.n.max; });
    return checkers_[largest - parts_.begin()]->covering_sizes(variables, variants, products);
  }

  // A part with a bias draws a tamer x, which suits the others too.
  Operands seeded_operands(const Sizes& sizes, std::uint64_t seed, Operands operands) const override {
    for (const bool biased : {true, false}) {
      for (std::size_t i = 0; i < parts_.size(); ++i) {
        if (parts_[i].has<emitters::Bias>() != biased) continue;
        for (auto& [name, bytes] : checkers_[i]->seeded_operands(sizes, seed * parts_.size() + i, {}))
          operands.try_emplace(LinearSetProblem::name_in_set(name, i), std::move(bytes));
      }
    }
    return operands;
  }

  Judge judge(const Sizes& sizes, const Operands& operands, std::int64_t budget) const override {
    std::vector<std::pair<Judge, std::int64_t>> judges;
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      const LinearProblem& part = parts_[i];
      const Matrix y{part.output, shape(sizes).value().m, part.n.max, part.y_stride.value_or(part.n.max)};
      judges.emplace_back(checkers_[i]->judge(sizes, operands_of(i, operands), budget / std::ssize(parts_)), y.bytes());
    }
    return [judges = std::move(judges)](ByteView outputs) {
      Verdict all;
      for (std::size_t i = 0; i < judges.size(); ++i) {
        const auto& [judge, bytes] = judges[i];
        const Verdict own = judge(outputs.first(bytes));
        outputs = outputs.subspan(bytes);
        if (all.ok() && !own.ok()) all.failure = fmt::format("in part {}, {}", i, own.failure);
        all.compared += own.compared;
        all.worst = std::max(all.worst, own.worst);
      }
      return all;
    };
  }

  Work work(const Sizes& sizes, std::optional<std::int64_t> named) const override {
    const auto [m, n, k] = shape(sizes).value();
    const LinearProblem& first = parts_.front();
    // Every part counts x and the norm's weights.
    Work all{.bytes = (1 - std::ssize(parts_)) * bytes_of(first.input, (m + (first.norm ? 1 : 0)) * k)};
    for (const auto& checker : checkers_) {
      const Work own = checker->work(sizes, named);
      all.bytes += own.bytes;
      all.weight_bytes += own.weight_bytes;
      all.flops += own.flops;
    }
    return all;
  }

  Yardstick yardstick(const Sizes& sizes) const override {
    const auto [m, n, k] = shape(sizes).value();
    return {.rate_inputs = DenseProduct::Inputs::Bf16, .peer = DenseProduct{DenseProduct::Inputs::Bf16, m, n, k}};
  }

 private:
  static Operands operands_of(std::size_t part, const Operands& operands) {
    Operands own;
    for (const auto& [name, bytes] : operands) {
      for (const std::string& candidate : {name, name.substr(0, name.size() - 1)}) {
        if (LinearSetProblem::name_in_set(candidate, part) == name) own[candidate] = bytes;
      }
    }
    return own;
  }

  std::vector<LinearProblem> parts_;
  std::vector<std::unique_ptr<Checker>> checkers_;
};

}  // namespace

std::unique_ptr<Checker> make_checker(const LinearSetProblem& set, const std::vector<model::Variable>& variables) {
  return std::make_unique<SetChecker>(set, variables);
}

}  // namespace ptxgen::generator
