// Device memory, and pinned host memory.
#include <functional>

#include <fmt/format.h>

#include "integrations/ggml/device.hpp"

namespace ptxgen::ggml {
namespace {

constexpr std::size_t kAlignment = 256;

Device& device_of(ggml_backend_buffer_t buffer) { return Device::of(buffer->buft->device); }

/// These calls have finished when they return.
void on_device(ggml_backend_buffer_t buffer, const std::function<void(const cuda::Stream&)>& enqueue) {
  or_abort([&] {
    Device& device = device_of(buffer);
    const auto scope = device.enter();
    enqueue(device.copies());
    device.copies().synchronize();
  });
}

void free_buffer(ggml_backend_buffer_t buffer) {
  or_abort([&] {
    const auto scope = device_of(buffer).enter();
    const cuda::Memory owned{static_cast<std::byte*>(buffer->context)};
  });
}

void fill_tensor(ggml_backend_buffer_t buffer, ggml_tensor* tensor, std::uint8_t value, std::size_t offset,
                 std::size_t bytes) {
  on_device(buffer, [&](const cuda::Stream& stream) {
    stream.fill_bytes(cuda::address_of(tensor->data) + offset, value, bytes);
  });
}

void set_tensor(ggml_backend_buffer_t buffer, ggml_tensor* tensor, const void* from, std::size_t offset,
                std::size_t bytes) {
  on_device(buffer,
            [&](const cuda::Stream& stream) { stream.upload(cuda::address_of(tensor->data) + offset, from, bytes); });
}

void get_tensor(ggml_backend_buffer_t buffer, const ggml_tensor* tensor, void* to, std::size_t offset,
                std::size_t bytes) {
  on_device(buffer,
            [&](const cuda::Stream& stream) { stream.download(to, cuda::address_of(tensor->data) + offset, bytes); });
}

/// From another device, ggml then copies through the host.
bool copy_tensor(ggml_backend_buffer_t buffer, const ggml_tensor* from, ggml_tensor* to) {
  if (device_holding(from) != &device_of(buffer)) return false;
  on_device(buffer, [&](const cuda::Stream& stream) {
    stream.copy(cuda::address_of(to->data), cuda::address_of(from->data), ggml_nbytes(from));
  });
  return true;
}

void clear(ggml_backend_buffer_t buffer, std::uint8_t value) {
  on_device(buffer, [&](const cuda::Stream& stream) {
    stream.fill_bytes(cuda::address_of(buffer->context), value, buffer->size);
  });
}

constexpr ggml_backend_buffer_i kBuffer{
    .free_buffer = free_buffer,
    .get_base = [](ggml_backend_buffer_t buffer) { return buffer->context; },
    .memset_tensor = fill_tensor,
    .set_tensor = set_tensor,
    .get_tensor = get_tensor,
    .cpy_tensor = copy_tensor,
    .clear = clear,
};

ggml_backend_buffer_t allocate(ggml_backend_buffer_type_t type, std::size_t bytes) {
  Device& device = Device::of(type->device);
  return or_null(fmt::format("allocate {} bytes on {}", bytes, device.name), [&] {
    const auto scope = device.enter();
    return ggml_backend_buffer_init(type, kBuffer, cuda::allocate(bytes).release(), bytes);
  });
}

void free_pinned(ggml_backend_buffer_t buffer) {
  or_abort([&] {
    const auto scope = device_of(buffer).enter();
    cuda::free_pinned(buffer->context);
  });
}

/// Ordinary host memory serves too, with slower copies.
ggml_backend_buffer_t allocate_pinned(ggml_backend_buffer_type_t type, std::size_t bytes) {
  try {
    const auto scope = Device::of(type->device).enter();
    ggml_backend_buffer_t buffer = ggml_backend_cpu_buffer_from_ptr(cuda::allocate_pinned(bytes), bytes);
    buffer->buft = type;
    buffer->iface.free_buffer = free_pinned;
    return buffer;
  } catch (const cuda::Error& error) {
    GGML_LOG_DEBUG("ptxgen: could not pin %zu bytes: %s\n", bytes, error.what());
    return ggml_backend_buft_alloc_buffer(ggml_backend_cpu_buffer_type(), bytes);
  }
}

}  // namespace

ggml_backend_buffer_type memory_type_of(ggml_backend_dev_t device) {
  return {{.get_name = [](ggml_backend_buffer_type_t type) { return Device::of(type->device).name.c_str(); },
           .alloc_buffer = allocate,
           .get_alignment = [](ggml_backend_buffer_type_t /*type*/) { return kAlignment; }},
          device};
}

ggml_backend_buffer_type pinned_type_of(ggml_backend_dev_t device) {
  return {{.get_name = [](ggml_backend_buffer_type_t /*type*/) { return "PTXGEN_Host"; },
           .alloc_buffer = allocate_pinned,
           .get_alignment = ggml_backend_cpu_buffer_type()->iface.get_alignment,
           .is_host = [](ggml_backend_buffer_type_t /*type*/) { return true; }},
          device};
}

Device* device_holding(const ggml_tensor* tensor) {
  ggml_backend_buffer_t buffer = (tensor->view_src ? tensor->view_src : tensor)->buffer;
  return buffer && buffer->buft->iface.alloc_buffer == allocate ? &device_of(buffer) : nullptr;
}

}  // namespace ptxgen::ggml
