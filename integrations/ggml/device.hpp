// The objects that ggml holds, and what they share.
#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "ggml-backend-impl.h"
#include "ggml-impl.h"
#include "integrations/ggml/kernels.hpp"

namespace ptxgen::ggml {

/// A GPU. It lives until the process ends, when the driver may be gone.
class Device {
 public:
  Device(int ordinal, ggml_backend_reg_t registry);

  static Device& of(ggml_backend_dev_t handle) { return *static_cast<Device*>(handle->context); }

  /// A context takes memory, so one is made only for a device that is used.
  cuda::Context::Scope enter();
  /// For copies that belong to no back end. Enter first.
  const cuda::Stream& copies() const { return copies_.value(); }

  const std::string name, description, bus_id;
  ggml_backend_device handle;
  ggml_backend_buffer_type memory, pinned_memory;
  Kernels kernels;

 private:
  int ordinal_;
  std::once_flag started_;
  std::optional<cuda::Context> context_;
  std::optional<cuda::Stream> copies_;
};

ggml_backend_buffer_type memory_type_of(ggml_backend_dev_t device);
ggml_backend_buffer_type pinned_type_of(ggml_backend_dev_t device);
ggml_backend_t make_backend(Device& device);

/// Null if the tensor is not in the memory of one of this library's devices.
Device* device_holding(const ggml_tensor* tensor);

/// For calls that ggml gives no way to fail.
template <class Body>
auto or_abort(Body body) noexcept {
  try {
    return body();
  } catch (const std::exception& error) {
    GGML_ABORT("ptxgen: %s", error.what());
  }
}

/// For calls that fail by giving null.
template <class Body>
auto or_null(const std::string& action, Body body) noexcept -> decltype(body()) {
  try {
    return body();
  } catch (const std::exception& error) {
    GGML_LOG_ERROR("ptxgen: could not %s: %s\n", action.c_str(), error.what());
    return nullptr;
  }
}

}  // namespace ptxgen::ggml
