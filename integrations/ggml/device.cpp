#include "integrations/ggml/device.hpp"

#include <fmt/format.h>

#include "integrations/ggml/translate/graph.hpp"

namespace ptxgen::ggml {
namespace {

/// ggml takes 0 of 0 bytes to mean that the device cannot tell, as one that is too full for a context cannot.
void get_memory(ggml_backend_dev_t handle, std::size_t* free, std::size_t* total) {
  *free = *total = 0;
  or_null("ask for the free memory", [&] {
    const auto scope = Device::of(handle).enter();
    cuda::memory_info(free, total);
    return nullptr;
  });
}

void get_properties(ggml_backend_dev_t handle, ggml_backend_dev_props* properties) {
  const Device& device = Device::of(handle);
  *properties = {.name = device.name.c_str(),
                 .description = device.description.c_str(),
                 .type = GGML_BACKEND_DEVICE_TYPE_GPU,
                 .device_id = device.bus_id.c_str(),
                 .caps = {.async = true, .host_buffer = true, .mmap_support = true}};
  get_memory(handle, &properties->memory_free, &properties->memory_total);
}

/// Whether a product is worth copying its weights from the host for.
bool is_worth_offloading(ggml_backend_dev_t /*handle*/, const ggml_tensor* node) {
  constexpr std::int64_t kFewestTokens = 32;
  if (node->op == GGML_OP_MUL_MAT_ID) return node->ne[2] >= kFewestTokens;
  return node->op == GGML_OP_MUL_MAT && ggml_nrows(node) >= kFewestTokens;
}

constexpr ggml_backend_device_i kInterface{
    .get_name = [](ggml_backend_dev_t handle) { return Device::of(handle).name.c_str(); },
    .get_description = [](ggml_backend_dev_t handle) { return Device::of(handle).description.c_str(); },
    .get_memory = get_memory,
    .get_type = [](ggml_backend_dev_t /*handle*/) { return GGML_BACKEND_DEVICE_TYPE_GPU; },
    .get_props = get_properties,
    .init_backend =
        [](ggml_backend_dev_t handle, const char* /*parameters*/) {
          return or_null("start the back end", [&] { return make_backend(Device::of(handle)); });
        },
    .get_buffer_type = [](ggml_backend_dev_t handle) { return &Device::of(handle).memory; },
    .get_host_buffer_type = [](ggml_backend_dev_t handle) { return &Device::of(handle).pinned_memory; },
    .supports_op = [](ggml_backend_dev_t /*handle*/,
                      const ggml_tensor* node) { return or_abort([&] { return supports(node); }); },
    .supports_buft = [](ggml_backend_dev_t handle,
                        ggml_backend_buffer_type_t type) { return type == &Device::of(handle).memory; },
    .offload_op = is_worth_offloading,
};

}  // namespace

Device::Device(int ordinal, ggml_backend_reg_t registry)
    : name(fmt::format("PTXGEN{}", ordinal)),
      description(cuda::device_name(ordinal)),
      bus_id(cuda::bus_id(ordinal)),
      handle{kInterface, registry, this},
      memory(memory_type_of(&handle)),
      pinned_memory(pinned_type_of(&handle)),
      ordinal_(ordinal) {}

cuda::Context::Scope Device::enter() {
  std::call_once(started_, [&] {
    const cuda::Context::Scope scope{context_.emplace(ordinal_)};
    copies_.emplace();
  });
  return cuda::Context::Scope{*context_};
}

}  // namespace ptxgen::ggml
