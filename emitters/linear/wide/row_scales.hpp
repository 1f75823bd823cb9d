#pragma once

#include "emitters/linear/operands.hpp"
#include "emitters/linear/wide/schedule.hpp"

namespace ptxgen::emitters {

/// The scales of a quad's few rows of x, under a swapped schedule. They bypass shared memory, which the MMAs keep busy:
/// the quad's lanes load those of four steps together, four steps ahead.
class RowScales {
 public:
  RowScales(dsl::Kernel& k, const LinearOperands& operands, const WideGeometry& geometry, std::vector<dsl::U32> rows,
            const dsl::U32& first_step);

  /// Begins a step; they must come in order. `wait` must hold a loop: with one between copying the registers and
  /// loading them again, ptxas loads in place, and nothing waits for the loads until the next step.
  void begin(const dsl::U32& step, const dsl::Kernel::Body& wait) const;

  /// 1 if x has no scales.
  dsl::F32 of(const dsl::U32& step, int row) const;

 private:
  dsl::U32 turn(const dsl::U32& step) const { return (step - first_step_) % tile::kQuadSize; }
  void load_four(const dsl::U32& step) const;

  dsl::Kernel& k_;
  const LinearOperands& operands_;
  int step_columns_;
  std::vector<dsl::U32> rows_;
  dsl::U32 first_step_;
  std::vector<dsl::Var> current_, next_;
};

}  // namespace ptxgen::emitters
