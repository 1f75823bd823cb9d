#include "ir/sim/mbarrier.hpp"

#include "ir/sim/fault.hpp"

namespace ptxgen::sim {
namespace {

constexpr std::int64_t kLargestCount = (1 << 20) - 1;

}  // namespace

Mbarrier::Mbarrier(int agent, std::uint32_t count, Event initialised)
    : agent_{agent}, initialised_{initialised}, count_{count}, missing_arrivals_{count} {
  if (count == 0 || count > kLargestCount) {
    fail(Check::Mbarrier, "an mbarrier counts 1 to {} arrivals, not {}", kLargestCount, count);
  }
}

void Mbarrier::arrive(std::uint32_t expected_bytes) {
  if (missing_arrivals_ == 0) fail(Check::Mbarrier, "arrives once too often at an mbarrier that counts {}", count_);
  add_bytes(expected_bytes);
  --missing_arrivals_;
  advance_if_complete();
}

void Mbarrier::complete_bytes(std::uint32_t bytes) {
  add_bytes(-std::int64_t{bytes});
  advance_if_complete();
}

bool Mbarrier::has_passed(std::uint32_t parity) const {
  if (parity > 1) fail(Check::Mbarrier, "an mbarrier's parity is 0 or 1, not {}", parity);
  return static_cast<std::uint32_t>(phase_ % 2) != parity;
}

std::string Mbarrier::describe() const {
  return fmt::format("phase {} lacks {} of {} arrivals and {} bytes", phase_, missing_arrivals_, count_,
                     missing_bytes_);
}

void Mbarrier::add_bytes(std::int64_t bytes) {
  missing_bytes_ += bytes;
  if (std::abs(missing_bytes_) > kLargestCount) {
    fail(Check::Mbarrier, "an mbarrier tracks at most {} bytes, not {}", kLargestCount, std::abs(missing_bytes_));
  }
}

void Mbarrier::advance_if_complete() {
  if (missing_arrivals_ != 0 || missing_bytes_ != 0) return;
  arrivals_.see(end_of_this_phase());
  published_ = arrivals_;
  missing_arrivals_ = count_;
  remote_stores_[++phase_ % 2] = false;
}

}  // namespace ptxgen::sim
