#pragma once

#include <span>
#include <vector>

#include "ir/sim/program.hpp"

namespace ptxgen::sim {

/// A warp's groups of wgmma, and the rules for the registers that they use. Groups are numbered from 1.
class MmaQueue {
 public:
  void reset(std::uint32_t registers);

  /// The group that a wgmma joins if it is issued now.
  int open_group() const { return committed_ + 1; }
  int completed_groups() const { return completed_; }

  void fence() { ++fences_; }
  void commit() { ++committed_; }
  void wait(std::uint32_t groups_left_pending);

  void issue(const ptx::Form& form, std::span<const Argument> sums, std::span<const Argument> factors, int line);
  /// Checks and records what any other instruction does to a register that some wgmma uses.
  void touch(Touch touch, int line);

 private:
  /// An access is fenced once `fences_` has passed the count that it was made at.
  struct Access {
    int fences = -1;
    int line = 0;
  };

  struct Register {
    Access read, written, summed;
    const ptx::Form* summed_by = nullptr;
    int summing_group = 0;
    int reading_group = 0;
    int mma_line = 0;
  };

  void check_fenced(Access access, const char* what) const;
  void check_not_summing(const Register& reg) const;
  void check_not_reading(const Register& reg) const;

  std::vector<Register> registers_;
  int fences_ = 0;
  int committed_ = 0;
  int completed_ = 0;
};

}  // namespace ptxgen::sim
