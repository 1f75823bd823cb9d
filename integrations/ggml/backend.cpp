// What ggml calls a back end: a stream on a device.
#include <memory>
#include <new>

#include "integrations/ggml/device.hpp"
#include "integrations/ggml/executor.hpp"
#include "integrations/ggml/translate/graph.hpp"

namespace ptxgen::ggml {
namespace {

Executor& executor_of(ggml_backend_t backend) { return *static_cast<Executor*>(backend->context); }

template <class Body>
void on_stream(ggml_backend_t backend, Body body) {
  or_abort([&] {
    const auto scope = Device::of(backend->device).enter();
    body(executor_of(backend).stream());
  });
}

void synchronize(ggml_backend_t backend) {
  on_stream(backend, [](const cuda::Stream& stream) { stream.synchronize(); });
}

void free_backend(ggml_backend_t backend) {
  on_stream(backend, [&](const cuda::Stream& stream) {
    stream.synchronize();
    delete &executor_of(backend);
  });
  delete backend;
}

void set_tensor(ggml_backend_t backend, ggml_tensor* tensor, const void* from, std::size_t offset, std::size_t bytes) {
  GGML_ASSERT(device_holding(tensor) == &Device::of(backend->device));
  on_stream(backend,
            [&](const cuda::Stream& stream) { stream.upload(cuda::address_of(tensor->data) + offset, from, bytes); });
}

void get_tensor(ggml_backend_t backend, const ggml_tensor* tensor, void* to, std::size_t offset, std::size_t bytes) {
  GGML_ASSERT(device_holding(tensor) == &Device::of(backend->device));
  on_stream(backend,
            [&](const cuda::Stream& stream) { stream.download(to, cuda::address_of(tensor->data) + offset, bytes); });
}

bool lacks_memory(const std::exception& error) {
  if (const auto* const own = dynamic_cast<const cuda::Error*>(&error)) return own->out_of_memory;
  if (const auto* const kernel = dynamic_cast<const Error*>(&error)) return kernel->status() == PTXGEN_OUT_OF_MEMORY;
  return dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
}

ggml_status compute(ggml_backend_t backend, ggml_cgraph* graph) {
  try {
    const auto scope = Device::of(backend->device).enter();
    executor_of(backend).run(*graph);
    return GGML_STATUS_SUCCESS;
  } catch (const std::exception& error) {
    GGML_LOG_ERROR("ptxgen: could not run a graph on %s: %s\n", ggml_backend_name(backend), error.what());
    return lacks_memory(error) ? GGML_STATUS_ALLOC_FAILED : GGML_STATUS_FAILED;
  }
}

void optimize_graph(ggml_backend_t /*backend*/, ggml_cgraph* graph, ggml_backend_graph_optimize_params* allocator) {
  or_abort([&] { optimize(*graph, *allocator); });
}

constexpr ggml_backend_i kInterface{
    .get_name = [](ggml_backend_t backend) { return Device::of(backend->device).name.c_str(); },
    .free = free_backend,
    .set_tensor_async = set_tensor,
    .get_tensor_async = get_tensor,
    .synchronize = synchronize,
    .graph_compute = compute,
    .graph_optimize = optimize_graph,
};

}  // namespace

ggml_backend_t make_backend(Device& device) {
  static ggml_guid guid{0x70, 0x74, 0x78, 0x67, 0x65, 0x6E, 0x4B, 0x1D, 0x9A, 0x52, 0xC7, 0x0E, 0x33, 0xF1, 0x68, 0xB4};
  const auto scope = device.enter();
  auto executor = std::make_unique<Executor>(device.kernels);
  return new ggml_backend{&guid, kInterface, &device.handle, executor.release()};
}

}  // namespace ptxgen::ggml
