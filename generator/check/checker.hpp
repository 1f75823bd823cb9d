// What `verify`, `bench` and `explain` need to know of an operation. A checker works it out from the problem, and never
// from the manifest or the emitters that it checks.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "emitters/problem.hpp"
#include "generator/check/dense_product.hpp"
#include "generator/check/operands.hpp"
#include "generator/check/verdict.hpp"

namespace ptxgen::generator {

/// Holds the outputs, which were poisoned before the launch and are laid end to end, against the reference.
using Judge = std::function<Verdict(ByteView output)>;

/// The least that a launch must do, however it is scheduled.
struct Work {
  std::int64_t bytes = 0;             ///< Every operand once, without its gaps.
  std::int64_t weight_bytes = 0;      ///< The part of those in the planes of weights.
  double flops = 0;                   ///< Two for each real product that is summed.
  bool defaults_are_typical = false;  ///< If not, the default sizes are the largest.
};

/// What a kernel's time is held against.
struct Yardstick {
  bool is_copy = false;                             ///< A copy of all its operands, and not a read of its weights.
  std::optional<DenseProduct::Inputs> rate_inputs;  ///< Of the product whose rate bounds it, if one does.
  std::optional<DenseProduct> peer;
  std::optional<emitters::WeightStack> experts;  ///< Launches then take turns among them.
};

/// Unless it says otherwise, `sizes` names every variable.
class Checker {
 public:
  virtual ~Checker() = default;

  /// `sizes`, with every other variable added.
  virtual Sizes with_defaults(Sizes sizes) const = 0;

  /// Nothing for an operation that has no m.
  virtual std::optional<Shape> shape(const Sizes& sizes) const = 0;

  /// The sizes at which the variants are checked, each of at most about `products` multiplications unless an edge
  /// between variants needs more. A kernel with no variables gets one empty entry.
  virtual std::vector<Sizes> covering_sizes(std::span<const model::Variable> variables,
                                            std::span<const model::Variant> variants, double products) const = 0;

  /// Every operand but the outputs, and every scalar, filled with random values that admission accepts. The same seed
  /// gives the same bytes on every host. What a kernel must not use, such as the gaps between rows, is poisoned.
  /// Weights that are in `given` are kept as they are.
  virtual Operands seeded_operands(const Sizes& sizes, std::uint64_t seed, Operands given) const = 0;

  /// Computes the reference, in about `budget` products.
  virtual Judge judge(const Sizes& sizes, const Operands& operands, std::int64_t budget) const = 0;

  /// Of a linear's experts only those count that its ids name: `named`, or else as many as they can.
  virtual Work work(const Sizes& sizes, std::optional<std::int64_t> named) const = 0;

  virtual Yardstick yardstick(const Sizes& sizes) const = 0;
};

std::unique_ptr<Checker> checker_of(const emitters::Problem& problem);

// Each in its operation's own file.
std::unique_ptr<Checker> make_checker(const emitters::LinearProblem& linear, std::vector<model::Variable> variables);
std::unique_ptr<Checker> make_checker(const emitters::LinearSetProblem& set,
                                      const std::vector<model::Variable>& variables);
std::unique_ptr<Checker> make_checker(const emitters::QuantizeProblem& quantize,
                                      std::vector<model::Variable> variables);
std::unique_ptr<Checker> make_checker(const emitters::EinsumProblem& einsum,
                                      const std::vector<model::Variable>& variables);
std::unique_ptr<Checker> make_checker(const emitters::ElementwiseProblem& problem,
                                      const std::vector<model::Variable>& variables);
std::unique_ptr<Checker> make_checker(const emitters::AttentionProblem& problem,
                                      std::vector<model::Variable> variables);
std::unique_ptr<Checker> make_checker(const emitters::RopeProblem& problem, std::vector<model::Variable> variables);
std::unique_ptr<Checker> make_checker(const emitters::RmsNormProblem& problem, std::vector<model::Variable> variables);
std::unique_ptr<Checker> make_checker(const emitters::SoftmaxProblem& problem, std::vector<model::Variable> variables);
std::unique_ptr<Checker> make_checker(const emitters::TopKProblem& problem, std::vector<model::Variable> variables);
std::unique_ptr<Checker> make_checker(const emitters::GatherProblem& problem, std::vector<model::Variable> variables);
std::unique_ptr<Checker> make_checker(const emitters::ScatterProblem& problem, std::vector<model::Variable> variables);

// For one question to a problem's checker. Here `sizes` may leave variables out.
Sizes with_defaults(const emitters::Problem& problem, Sizes sizes);
Operands seeded_operands(const emitters::Problem& problem, const Sizes& sizes, std::uint64_t seed = 0,
                         Operands given = {});
Judge make_judge(const emitters::Problem& problem, const Sizes& sizes, const Operands& operands,
                 std::int64_t budget = kDefaultBudget);
Work work_at(const emitters::Problem& problem, const Sizes& sizes, std::optional<std::int64_t> named = std::nullopt);

}  // namespace ptxgen::generator
