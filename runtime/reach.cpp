#include "runtime/reach.hpp"

#include <fmt/format.h>

namespace ptxgen::runtime {
namespace {

/// The driver hands a device its addresses in pages of this size.
constexpr cu::Address kPageBytes = 2 << 20;

}  // namespace

std::optional<std::string> Reach::obstacle(cu::Address address, const Capture& capture) const {
  const cu::Address last_byte = address | (kPageBytes - 1);
  std::atomic<cu::Address>& remembered = reached_pages_[address / kPageBytes % reached_pages_.size()];
  if (remembered.load(std::memory_order_relaxed) == last_byte) return std::nullopt;

  unsigned type = 0;
  int ordinal = 0;
  std::array attributes = {cu::kPointerMemoryType, cu::kPointerDeviceOrdinal};
  std::array<void*, 2> results = {&type, &ordinal};
  driver_.check(driver_.cuPointerGetAttributes(attributes.size(), attributes.data(), results.data(), address),
                "examine a buffer's address");
  if (type == 0 && !device_.reaches_pageable_memory) {
    // What a graph allocates for itself is mapped only when it runs.
    if (capture.state == Capture::State::Recording) return std::nullopt;
    return "is not memory that CUDA knows: it is a host pointer, or has been freed; pass device memory";
  }
  if (type == cu::kMemoryTypeDevice && ordinal != device_.ordinal && !is_mapped_here(address)) {
    return fmt::format("is on device {}, but the stream is on device {}; copy it there, or enable peer access", ordinal,
                       device_.ordinal);
  }
  remembered.store(last_byte, std::memory_order_relaxed);
  return std::nullopt;
}

bool Reach::is_mapped_here(cu::Address address) const {
  cu::Address mapped = 0;
  const cu::Result result = driver_.cuPointerGetAttribute(&mapped, cu::kPointerDevicePointer, address);
  if (result != cu::kInvalidValue) driver_.check(result, "examine a buffer's address");
  return result == cu::kSuccess;
}

}  // namespace ptxgen::runtime
