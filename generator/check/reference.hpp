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
  struct Expected {
    std::int64_t row;
    std::int64_t column;
    double exact;
    double bound;
    bool is_scale = false;  ///< The place is in `y_scales`.
  };
  /// `y_scales` has no rows unless it is an output.
  Reference(const Matrix& y, const Matrix& y_scales, std::vector<Expected> expected)
      : y_(y), y_scales_(y_scales), expected_(std::move(expected)) {}

  /// Judges an output that was poisoned before the launch. Outside the sample, every value must still have been
  /// written, and no byte between the rows. `y_scales`, if there are any, follow y.
  Verdict judge(ByteView output) const;

  const std::vector<Expected>& expected() const { return expected_; }

 private:
  Matrix y_;
  Matrix y_scales_;
  std::vector<Expected> expected_;
};

}  // namespace ptxgen::generator
