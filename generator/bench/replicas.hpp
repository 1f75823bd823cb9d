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
  /// `origins` has, for each array or for none, the offset of the byte that is aligned and that its buffer points to.
  Replicas(const runtime::Context& context, std::span<const ByteView> arrays, std::int64_t count,
           std::span<const std::uint64_t> origins = {});

  std::int64_t count() const { return count_; }
  runtime::Buffer array(std::int64_t copy, std::size_t index) const;

  void upload(std::int64_t copy, std::size_t index, ByteView contents);
  Bytes download(std::int64_t copy, std::size_t index, runtime::cu::Stream stream) const;

  /// All the arrays of one copy, with the padding that aligns each.
  runtime::Buffer whole(std::int64_t copy) const;

 private:
  struct Place {
    std::uint64_t start;  ///< From the start of a copy.
    std::uint64_t origin;
    std::uint64_t bytes;
  };

  std::int64_t count_;
  std::vector<Place> arrays_;
  std::uint64_t pitch_ = 0;
  runtime::DeviceMemory memory_;
};

}  // namespace ptxgen::generator
