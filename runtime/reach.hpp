#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>
#include <string>

#include "runtime/context.hpp"

namespace ptxgen::runtime {

/// Tells whether a device can reach an address, before a kernel finds out and ruins its context.
///
/// Asking the driver costs as much as all the rest of a launch's checks, so pages that passed are remembered. If one is
/// freed and its addresses go elsewhere, a mistake can be missed, but nothing right is ever refused.
class Reach {
 public:
  Reach(const Driver& driver, const DeviceInfo& device) : driver_(driver), device_(device) {}

  /// Why it cannot, and the remedy, to follow a buffer's name. The device's context must be current.
  std::optional<std::string> obstacle(cu::Address address, const Capture& capture) const;

 private:
  bool is_mapped_here(cu::Address address) const;

  const Driver& driver_;
  const DeviceInfo& device_;
  mutable std::array<std::atomic<cu::Address>, 256> reached_pages_{};
};

}  // namespace ptxgen::runtime
