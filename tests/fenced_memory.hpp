// GPU memory whose last byte lies just before an unmapped page, so that even an unused read past it faults.
#pragma once

#include <cstdint>

#include "runtime/device_memory.hpp"

namespace ptxgen::test {

class FencedMemory {
 public:
  explicit FencedMemory(runtime::Context context) : context_(std::move(context)) {
    call("cuMemGetAllocationGranularity", &page_, &properties_, 0);
  }

  /// Sizes must be multiples of the alignment.
  runtime::Allocator allocator() {
    return {this,
            [](void* self, std::uint64_t bytes, std::uint64_t) { return static_cast<FencedMemory*>(self)->map(bytes); },
            [](void* self, Address address, std::uint64_t bytes) {
              static_cast<FencedMemory*>(self)->unmap(address, bytes);
            }};
  }

 private:
  using Address = runtime::cu::Address;
  static constexpr std::uint64_t kNone = 0;

  // As in cuda.h: pinned memory of the first device, which may read and write it.
  struct Location {
    int type = 1, id = 0;
  };
  struct Properties {
    int type = 1, handle_types = 0;
    Location location;
    std::uint64_t windows_attributes = 0, flags = 0;
  };
  struct Access {
    Location location;
    int flags = 3;
  };

  template <class... Arguments>
  void call(const char* name, Arguments... arguments) const {
    const runtime::ContextScope current{context_};
    context_.driver().check(context_.driver().entry_point<Arguments...>(name)(arguments...), name);
  }

  std::uint64_t in_pages(std::uint64_t bytes) const { return (bytes + page_ - 1) / page_ * page_; }

  Address map(std::uint64_t bytes) const {
    const std::uint64_t mapped = in_pages(bytes);
    const Access access;
    Address start = 0;
    std::uint64_t handle = 0;
    call("cuMemAddressReserve", &start, mapped + page_, page_, kNone, kNone);
    call("cuMemCreate", &handle, mapped, &properties_, kNone);
    call("cuMemMap", start, mapped, kNone, handle, kNone);
    call("cuMemRelease", handle);
    call("cuMemSetAccess", start, mapped, &access, std::uint64_t{1});
    return start + mapped - bytes;
  }

  void unmap(Address address, std::uint64_t bytes) const {
    const std::uint64_t mapped = in_pages(bytes);
    const Address start = address + bytes - mapped;
    try {
      call("cuMemUnmap", start, mapped);
      call("cuMemAddressFree", start, mapped + page_);
    } catch (const model::Error&) {
      return;  // The fault that ruined the context is already on its way to the test.
    }
  }

  runtime::Context context_;
  Properties properties_;
  std::uint64_t page_ = 0;
};

}  // namespace ptxgen::test
