#pragma once

#include <span>
#include <vector>

#include "ir/dsl/kernel.hpp"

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

  /// For instructions that add in place.
  std::span<const dsl::Var> variables() const { return variables_; }

 private:
  std::vector<dsl::Var> variables_;
};

}  // namespace ptxgen::tile
