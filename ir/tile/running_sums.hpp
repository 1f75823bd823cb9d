#pragma once

#include <concepts>
#include <span>
#include <vector>

#include "ptxgen/dsl/kernel.hpp"

namespace ptxgen::tile {

/// A thread's sums that change in a loop. `Sum` is dsl::F32, or dsl::Value if their type depends on the problem.
template <class Sum>
class RunningSums {
 public:
  RunningSums(dsl::Kernel& k, std::size_t count, const Sum& zero = 0.0F) {
    while (variables_.size() < count) variables_.emplace_back(k, zero);
  }

  std::vector<Sum> get() const {
    std::vector<Sum> sums(variables_.size());
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i] = variables_[i].get();
    return sums;
  }

  void set(const std::vector<Sum>& sums) const {
    for (std::size_t i = 0; i < sums.size(); ++i) variables_[i].set(sums[i]);
  }

  void add(const std::vector<Sum>& terms) const {
    std::vector<Sum> sums = get();
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i] = sums[i] + terms[i];
    set(sums);
  }

  /// For instructions that add in place, in so many equal parts.
  std::vector<std::span<const dsl::Var>> variables(std::size_t parts = 1) const {
    const std::size_t each = variables_.size() / parts;
    std::vector<std::span<const dsl::Var>> all(parts);
    for (std::size_t i = 0; i < parts; ++i) all[i] = std::span{variables_}.subspan(i * each, each);
    return all;
  }

 private:
  std::vector<dsl::Var> variables_;
};

/// A float sum errs in proportion to its length if all its additions round the same way. These many terms keep that
/// within 5e-4. Tensor cores truncate, and before Hopper twice as much.
inline constexpr int kMostWarpgroupTerms = 1 << 15;
inline constexpr int kMostWarpTerms = kMostWarpgroupTerms / 2;
inline constexpr int kMostRoundedTerms = 1 << 12;

/// The `count` sums that `sum_over` gives for `steps`. Unless `run_steps` is 0, it gets only that many steps at a time,
/// and the sums of those runs are added.
template <class Sum>
std::vector<Sum> sum_in_runs(dsl::Kernel& k, const dsl::Range& steps, int run_steps, std::size_t count, const Sum& zero,
                             const std::invocable<dsl::Range> auto& sum_over) {
  if (run_steps == 0) return sum_over(steps);
  const dsl::Value run = steps.step * run_steps;
  const RunningSums<Sum> totals{k, count, zero};
  k.loop("runs", {steps.begin, steps.end, run}, [&](const dsl::Value& first) {
    totals.add(sum_over(dsl::Range{first, min(first + run, steps.end), steps.step}));
  });
  return totals.get();
}

}  // namespace ptxgen::tile
