#include "ir/sim/mma_queue.hpp"

#include <algorithm>

#include "ir/sim/fault.hpp"

namespace ptxgen::sim {
namespace {

bool have_one_shape(const ptx::Form& a, const ptx::Form& b) {
  return a.width == b.width && bits(a.source) == bits(b.source);
}

}  // namespace

void MmaQueue::reset(std::uint32_t registers) {
  registers_.assign(registers, {});
  fences_ = committed_ = completed_ = 0;
}

void MmaQueue::wait(std::uint32_t groups_left_pending) {
  completed_ = static_cast<int>(std::max<std::int64_t>(completed_, std::int64_t{committed_} - groups_left_pending));
}

void MmaQueue::issue(const ptx::Form& form, std::span<const Argument> sums, std::span<const Argument> factors,
                     int line) {
  if (fences_ == 0) fail(Check::Warpgroup, "there is no wgmma.fence before the warp's first wgmma");
  for (const Argument sum : sums) {
    Register& reg = registers_[sum.index];
    check_not_reading(reg);
    check_fenced(reg.written, "write of an accumulator");
    check_fenced(reg.read, "read of an accumulator");
    if (reg.summed_by != nullptr && !have_one_shape(*reg.summed_by, form)) {
      check_fenced(reg.summed, "wgmma of another shape on an accumulator");
    }
    reg.summed = {fences_, line};
    reg.summed_by = &form;
    reg.summing_group = open_group();
    reg.mma_line = line;
  }
  for (const Argument factor : factors) {
    Register& reg = registers_[factor.index];
    check_not_summing(reg);
    check_fenced(reg.written, "write of a register of A");
    reg.reading_group = open_group();
    reg.mma_line = line;
  }
}

void MmaQueue::touch(Touch touch, int line) {
  Register& reg = registers_[touch.index];
  check_not_summing(reg);
  if (touch.writes) check_not_reading(reg);
  (touch.writes ? reg.written : reg.read) = {fences_, line};
}

void MmaQueue::check_fenced(Access access, const char* what) const {
  if (access.fences != fences_) return;
  fail(Check::Warpgroup, "there is no wgmma.fence since the {} at line {}", what, access.line);
}

void MmaQueue::check_not_summing(const Register& reg) const {
  if (reg.summing_group <= completed_) return;
  fail(Check::MissingWait, "touches an accumulator without waiting for the wgmma at line {}", reg.mma_line);
}

void MmaQueue::check_not_reading(const Register& reg) const {
  if (reg.reading_group <= completed_) return;
  fail(Check::MissingWait, "overwrites a register of A without waiting for the wgmma at line {}", reg.mma_line);
}

}  // namespace ptxgen::sim
