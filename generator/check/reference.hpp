// The f64 reference, and the bounds of docs/accuracy.md.
#pragma once

#include <cstdint>
#include <vector>

#include "emitters/problem.hpp"
#include "generator/check/operands.hpp"
#include "generator/check/verdict.hpp"

namespace ptxgen::generator {

/// What a linear's or a quantize's output must be for given operands. Computed once, it can judge any number of
/// launches.
class Reference {
 public:
  static constexpr std::int64_t kDefaultBudget = 1 << 25;

  /// Takes all outputs if that costs at most about `budget` products, else the edges and a random sample.
  Reference(const emitters::Problem& problem, const Sizes& sizes, const Operands& operands,
            std::int64_t budget = kDefaultBudget);

  /// Judges an output that was poisoned before the launch. Outside the sample, every value must still have been
  /// written, and no byte between the rows. `y_scales`, if there are any, follow y.
  Verdict judge(ByteView output) const;

  struct Expected {
    std::int64_t row;
    std::int64_t column;
    double exact;
    double bound;
    bool is_scale = false;  ///< The place is in `y_scales`.
  };
  const std::vector<Expected>& expected() const { return expected_; }

 private:
  Matrix y_;
  Matrix y_scales_;
  std::vector<Expected> expected_;
};

}  // namespace ptxgen::generator
