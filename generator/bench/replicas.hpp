#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "generator/bytes.hpp"
#include "runtime/device_memory.hpp"

namespace ptxgen::generator {

/// Copies of some arrays in device memory. Only the first crosses the bus; the device makes the rest.
class Replicas {
 public:
  Replicas(const runtime::Context& context, std::span<const ByteView> arrays, std::int64_t count);

  std::int64_t count() const { return count_; }
  runtime::Buffer array(std::int64_t copy, std::size_t index) const;

  /// All the arrays of one copy, with the padding that aligns each.
  runtime::Buffer whole(std::int64_t copy) const;

 private:
  std::int64_t count_;
  std::vector<runtime::Buffer> arrays_;  ///< Addresses count from the start of a copy.
  std::uint64_t pitch_ = 0;
  runtime::DeviceMemory memory_;
};

}  // namespace ptxgen::generator
