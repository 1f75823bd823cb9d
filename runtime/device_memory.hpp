#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "ptxgen.h"
#include "runtime/context.hpp"

namespace ptxgen::runtime {

/// Device memory that someone else owns. `address` is that of element [0, ..., 0].
using Buffer = ptxgen_device_buffer;

/// A caller's own source of device memory. `allocate` gives 0 if it has no room.
struct Allocator {
  void* user = nullptr;
  std::uint64_t (*allocate)(void* user, std::uint64_t bytes, std::uint64_t alignment) = nullptr;
  void (*release)(void* user, std::uint64_t address, std::uint64_t bytes) = nullptr;
};

/// One allocation. An empty one has the address 0.
class DeviceMemory {
 public:
  /// Without an allocator it comes from the driver.
  DeviceMemory(Context context, std::uint64_t bytes, std::uint64_t alignment = 1, const Allocator& allocator = {});
  ~DeviceMemory();
  DeviceMemory(DeviceMemory&& other) noexcept;
  DeviceMemory& operator=(DeviceMemory&& other) noexcept;

  Buffer buffer() const { return buffer_; }

  /// Both copy after the work that is already in `stream`, and return once the bytes have arrived.
  void upload(std::span<const std::byte> source, std::uint64_t offset = 0, cu::Stream stream = nullptr);
  void download(std::span<std::byte> destination, std::uint64_t offset = 0, cu::Stream stream = nullptr) const;

 private:
  void take_from_driver(std::uint64_t alignment);
  void take_from_allocator(std::uint64_t alignment);
  cu::Address range(std::uint64_t offset, std::uint64_t bytes) const;

  Context context_;
  Allocator allocator_;
  cu::Address allocation_ = 0;
  Buffer buffer_{};
};

}  // namespace ptxgen::runtime
