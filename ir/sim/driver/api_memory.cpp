#include <algorithm>
#include <cstring>

#include "ir/sim/driver/api.hpp"

namespace ptxgen::sim::api {
namespace {

/// A copy or a fill starts only when the stream's kernels have finished. Its device bytes are checked at once, since
/// a capture does not run it.
void transfer(void* stream, std::initializer_list<abi::Address> addresses, std::size_t bytes, const Work& work) {
  context_of_stream(stream);
  for (const abi::Address address : addresses) {
    const auto range = state().memory.allocation_at(address);
    require(bytes == 0 || (range && range->contains(address, bytes)));
  }
  submit(stream, [=] {
    state().memory.synchronize();
    if (bytes != 0) work();
  });
}

template <class T>
void fill(abi::Address address, T value, std::size_t count, void* stream) {
  require(address % sizeof(T) == 0 && count <= SIZE_MAX / sizeof(T));
  transfer(stream, {address}, count * sizeof(T),
           [=] { state().memory.fill(address, std::as_bytes(std::span{&value, 1}), count); });
}

void allocate(abi::Address* address, std::size_t bytes, Context& owner) {
  out(address) = bytes == 0 ? 0 : state().memory.allocate(bytes);
  if (bytes != 0) state().owners[*address] = &owner;
}

void release(abi::Address address) {
  require(state().owners.erase(address) != 0);
  state().memory.free(address);
}

/// There is no peer access.
bool is_on_another_device(const Context& owner) {
  return !context_stack().empty() && context_stack().back()->device != owner.device;
}

/// An address outside every allocation has zeros for attributes, and no device.
void get_attribute(void* value, abi::PointerAttribute attribute, abi::Address address) {
  require(value != nullptr);
  const auto put = [&](auto answer) { std::memcpy(value, &answer, sizeof answer); };
  const auto range = state().memory.allocation_at(address);
  const Context* owner = range ? state().owners.at(range->base) : nullptr;
  // clang-format off
  switch (attribute) {
    case abi::PointerAttribute::Context:       return put(reinterpret_cast<std::uintptr_t>(owner));
    case abi::PointerAttribute::MemoryType:    return put(range ? abi::kMemoryTypeDevice : 0);
    case abi::PointerAttribute::DevicePointer: return put(range && !is_on_another_device(*owner) ? address : 0);
    case abi::PointerAttribute::IsManaged:     return put(0U);
    case abi::PointerAttribute::DeviceOrdinal: return put(range ? owner->device : -2);  // CU_DEVICE_INVALID
    case abi::PointerAttribute::RangeStart:    return put(range ? range->base : 0);
    case abi::PointerAttribute::RangeSize:     return put(range ? range->bytes : 0);
  }
  // clang-format on
  throw Refusal{abi::ERROR_NOT_SUPPORTED};
}

}  // namespace

void cuMemAlloc_v2(abi::Address* address, std::size_t bytes) {
  Context& context = current_context();
  require(address != nullptr && bytes != 0);
  require_unsafe_calls_allowed();
  allocate(address, bytes, context);
}

void cuMemFree_v2(abi::Address address) {
  require_initialised();
  if (address == 0) return;
  require_unsafe_calls_allowed();
  release(address);
}

void cuMemAllocAsync(abi::Address* address, std::size_t bytes, void* stream) {
  require_no_recording(stream);
  allocate(address, bytes, context_of_stream(stream));
}

void cuMemFreeAsync(abi::Address address, void* stream) {
  require_no_recording(stream);
  if (address != 0) release(address);
}

void cuMemHostAlloc(void** pointer, std::size_t bytes, unsigned flags) {
  Context& context = current_context();
  require((flags & ~(abi::kHostAllocPortable | abi::kHostAllocWriteCombined)) == 0, abi::ERROR_NOT_SUPPORTED);
  require_unsafe_calls_allowed();
  out(pointer) = nullptr;
  if (bytes == 0) return;
  require(bytes <= Card::kMemoryBytes, abi::ERROR_OUT_OF_MEMORY);
  // Programs rely on a real driver's alignment.
  constexpr std::size_t kAlignment = 256;
  std::vector<std::byte> memory(bytes + kAlignment, std::byte{0xFF});  // Like device memory that nothing wrote.
  *pointer = memory.data() + -reinterpret_cast<std::uintptr_t>(memory.data()) % kAlignment;
  state().host_allocations.emplace(*pointer, HostAllocation{&context, std::move(memory)});
}

void cuMemAllocHost_v2(void** pointer, std::size_t bytes) { cuMemHostAlloc(pointer, bytes, 0); }

void cuMemFreeHost(void* pointer) {
  require_initialised();
  if (pointer == nullptr) return;
  require_unsafe_calls_allowed();
  require(state().host_allocations.erase(pointer) != 0);
}

void cuMemGetInfo_v2(std::size_t* free, std::size_t* total) {
  const int device = current_context().device;
  std::size_t used = 0;
  for (const auto& [base, owner] : state().owners) {
    if (owner->device == device) used += state().memory.allocation_at(base)->bytes;
  }
  if (free != nullptr) *free = Card::kMemoryBytes - std::min(used, Card::kMemoryBytes);
  if (total != nullptr) *total = Card::kMemoryBytes;
}

void cuMemGetAddressRange_v2(abi::Address* base, std::size_t* bytes, abi::Address address) {
  current_context();
  const auto range = state().memory.allocation_at(address);
  require(range.has_value(), abi::ERROR_NOT_FOUND);
  if (base != nullptr) *base = range->base;
  if (bytes != nullptr) *bytes = range->bytes;
}

void cuPointerGetAttribute(void* value, abi::PointerAttribute attribute, abi::Address address) {
  require_initialised();
  const auto range = state().memory.allocation_at(address);
  if (!range) throw Refusal{abi::ERROR_INVALID_VALUE};
  if (attribute == abi::PointerAttribute::DevicePointer) {
    require(current_context().device == state().owners.at(range->base)->device);
  }
  get_attribute(value, attribute, address);
}

void cuPointerGetAttributes(unsigned count, const abi::PointerAttribute* attributes, void** values,
                            abi::Address address) {
  require_initialised();
  require(attributes != nullptr && values != nullptr);
  for (unsigned i = 0; i < count; ++i) get_attribute(values[i], attributes[i], address);
}

void cuMemcpyHtoDAsync_v2(abi::Address target, const void* source, std::size_t bytes, void* stream) {
  require(source != nullptr || bytes == 0);
  transfer(stream, {target}, bytes,
           [=] { state().memory.upload(target, {static_cast<const std::byte*>(source), bytes}); });
}

void cuMemcpyDtoHAsync_v2(void* target, abi::Address source, std::size_t bytes, void* stream) {
  require(target != nullptr || bytes == 0);
  transfer(stream, {source}, bytes, [=] { state().memory.download(source, {static_cast<std::byte*>(target), bytes}); });
}

void cuMemcpyDtoDAsync_v2(abi::Address target, abi::Address source, std::size_t bytes, void* stream) {
  transfer(stream, {target, source}, bytes, [=] { state().memory.copy(target, source, bytes); });
}

void cuMemsetD8Async(abi::Address target, std::uint8_t value, std::size_t count, void* stream) {
  fill(target, value, count, stream);
}

void cuMemsetD16Async(abi::Address target, std::uint16_t value, std::size_t count, void* stream) {
  fill(target, value, count, stream);
}

void cuMemsetD32Async(abi::Address target, std::uint32_t value, std::size_t count, void* stream) {
  fill(target, value, count, stream);
}

void cuMemcpyHtoD_v2(abi::Address target, const void* source, std::size_t bytes) {
  cuMemcpyHtoDAsync_v2(target, source, bytes, nullptr);
}

void cuMemcpyDtoH_v2(void* target, abi::Address source, std::size_t bytes) {
  cuMemcpyDtoHAsync_v2(target, source, bytes, nullptr);
}

void cuMemcpyDtoD_v2(abi::Address target, abi::Address source, std::size_t bytes) {
  cuMemcpyDtoDAsync_v2(target, source, bytes, nullptr);
}

void cuMemsetD8_v2(abi::Address target, std::uint8_t value, std::size_t count) { fill(target, value, count, nullptr); }

void cuMemsetD16_v2(abi::Address target, std::uint16_t value, std::size_t count) {
  fill(target, value, count, nullptr);
}

void cuMemsetD32_v2(abi::Address target, std::uint32_t value, std::size_t count) {
  fill(target, value, count, nullptr);
}

}  // namespace ptxgen::sim::api
