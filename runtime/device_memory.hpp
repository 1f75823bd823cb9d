#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "runtime/context.hpp"

namespace ptxgen::runtime {

/// Device memory that someone else owns. `address` is that of element [0, ..., 0].
struct Buffer {
  cu::Address address = 0;
  std::uint64_t bytes = 0;
};

/// One allocation. An empty one has the address 0.
class DeviceMemory {
 public:
  DeviceMemory(Context context, std::uint64_t bytes, std::uint64_t alignment = 1);
  ~DeviceMemory();
  DeviceMemory(DeviceMemory&& other) noexcept;
  DeviceMemory& operator=(DeviceMemory&& other) noexcept;

  Buffer buffer() const { return buffer_; }

  /// Both copy after the work that is already in `stream`, and return once the bytes have arrived.
  void upload(std::span<const std::byte> source, std::uint64_t offset = 0, cu::Stream stream = nullptr);
  void download(std::span<std::byte> destination, std::uint64_t offset = 0, cu::Stream stream = nullptr) const;

 private:
  cu::Address range(std::uint64_t offset, std::uint64_t bytes) const;

  Context context_;
  cu::Address allocation_ = 0;
  Buffer buffer_;
};

}  // namespace ptxgen::runtime
