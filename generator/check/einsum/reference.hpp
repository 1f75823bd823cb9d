#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "generator/check/einsum/contraction.hpp"
#include "generator/check/reference.hpp"

namespace ptxgen::generator {

/// What an einsum's output must be for given inputs, within the bounds of docs/accuracy.md.
class EinsumReference {
 public:
  /// Takes all outputs if that costs at most about `budget` products, else a grid of edges and random indices.
  /// `sizes` names every variable.
  EinsumReference(const emitters::EinsumProblem& problem, const Sizes& sizes, const Operands& operands,
                  std::int64_t budget = kDefaultBudget);

  /// For floats that `result` gives at each place of the output, in the place of the problem's own.
  EinsumReference(const emitters::EinsumProblem& problem, const Sizes& sizes, std::int64_t budget,
                  const std::function<Exact(const std::vector<std::int64_t>& place)>& result);

  /// Judges an output that was poisoned before the launch, but for elements that it adds to. Outside the sample, every
  /// float must still have been written, and no byte between the elements.
  Verdict judge(ByteView output) const;

 private:
  struct Comparison {
    double share;  ///< Of the bound.
    std::string text;
  };

  struct Expected {
    Exact exact;
    double error;  ///< What it may be off by before it is rounded to the output's type.
  };

  Expected expectation(const Exact& exact) const;
  void accumulate(model::Element scalars, const Operands& operands);
  std::vector<std::int64_t> place_of(std::int64_t sample) const;
  std::int64_t offset_of(const std::vector<std::int64_t>& place) const;
  Comparison compare(std::int64_t sample, const std::uint8_t* element) const;

  Tensor out_;
  OutputGrid grid_;
  double relative_error_ = 0;
  std::vector<Expected> floats_;  ///< One of these two is empty.
  std::vector<std::uint64_t> integers_;
};

}  // namespace ptxgen::generator
