#include "runtime/device_memory.hpp"

#include <algorithm>
#include <utility>

#include "runtime/model/fail.hpp"

namespace ptxgen::runtime {
namespace {

constexpr std::uint64_t kDriverAlignment = 256;

}  // namespace

DeviceMemory::DeviceMemory(Context context, std::uint64_t bytes, std::uint64_t alignment, const Allocator& allocator)
    : context_(std::move(context)), allocator_(allocator), buffer_{0, bytes} {
  if (bytes == 0) return;
  const ContextScope current(context_);
  const RelaxedCaptureScope relaxed(context_.driver());
  if (allocator_.allocate) {
    take_from_allocator(std::max(alignment, kDriverAlignment));
  } else {
    take_from_driver(alignment);
  }
}

void DeviceMemory::take_from_driver(std::uint64_t alignment) {
  const std::uint64_t slack = alignment > kDriverAlignment ? alignment - kDriverAlignment : 0;
  std::uint64_t total = 0;
  if (__builtin_add_overflow(buffer_.bytes, slack, &total)) {
    model::fail(Status::OutOfMemory, "cannot allocate {} bytes", buffer_.bytes);
  }
  const Driver& driver = context_.driver();
  const std::string action = fmt::format("allocate {} bytes on the device", total);
  driver.check(driver.cuMemAlloc_v2(&allocation_, total), action);
  buffer_.address = slack == 0 ? allocation_ : (allocation_ + slack) / alignment * alignment;
}

void DeviceMemory::take_from_allocator(std::uint64_t alignment) {
  allocation_ = buffer_.address = allocator_.allocate(allocator_.user, buffer_.bytes, alignment);
  if (allocation_ == 0) model::fail(Status::OutOfMemory, "the allocator has no room for {} bytes", buffer_.bytes);
  if (allocation_ % alignment == 0) return;
  allocator_.release(allocator_.user, allocation_, buffer_.bytes);
  model::fail(Status::InvalidArgument, "the allocator gave a misaligned address; it was asked for a multiple of {}",
              alignment);
}

DeviceMemory::~DeviceMemory() {
  if (allocation_ == 0) return;
  if (!allocator_.allocate) {
    context_.release([this] { context_.driver().cuMemFree_v2(allocation_); });
    return;
  }
  // An allocator keeps books of its own, which it wants settled even if the context is gone.
  const auto give_up = [this] { allocator_.release(allocator_.user, allocation_, buffer_.bytes); };
  if (!context_.release(give_up)) give_up();
}

DeviceMemory::DeviceMemory(DeviceMemory&& other) noexcept
    : context_(std::move(other.context_)),
      allocator_(other.allocator_),
      allocation_(std::exchange(other.allocation_, 0)),
      buffer_(std::exchange(other.buffer_, {})) {}

DeviceMemory& DeviceMemory::operator=(DeviceMemory&& other) noexcept {
  std::swap(context_, other.context_);
  std::swap(allocator_, other.allocator_);
  std::swap(allocation_, other.allocation_);
  std::swap(buffer_, other.buffer_);
  return *this;
}

cu::Address DeviceMemory::range(std::uint64_t offset, std::uint64_t bytes) const {
  if (offset > buffer_.bytes || bytes > buffer_.bytes - offset) {
    model::fail(Status::InvalidArgument, "{} bytes at offset {} do not fit an allocation of {}", bytes, offset,
                buffer_.bytes);
  }
  return buffer_.address + offset;
}

// The synchronous copies would use the legacy stream, and the one to the device may return before its bytes arrive.
void DeviceMemory::upload(std::span<const std::byte> source, std::uint64_t offset, cu::Stream stream) {
  const cu::Address address = range(offset, source.size());
  if (source.empty()) return;
  const Driver& driver = context_.driver();
  const ContextScope current(context_);
  const RelaxedCaptureScope relaxed(driver);
  driver.check(driver.cuMemcpyHtoDAsync_v2(address, source.data(), source.size(), stream), "copy to the device");
  context_.synchronize(stream);
}

void DeviceMemory::download(std::span<std::byte> destination, std::uint64_t offset, cu::Stream stream) const {
  const cu::Address address = range(offset, destination.size());
  if (destination.empty()) return;
  const Driver& driver = context_.driver();
  const ContextScope current(context_);
  const RelaxedCaptureScope relaxed(driver);
  driver.check(driver.cuMemcpyDtoHAsync_v2(destination.data(), address, destination.size(), stream),
               "copy from the device");
  context_.synchronize(stream);
}

}  // namespace ptxgen::runtime
