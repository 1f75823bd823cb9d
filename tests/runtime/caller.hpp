// What a program that links the runtime has: the C API, and the driver under its exported names.
#pragma once

#include <array>
#include <cstdint>
#include <dlfcn.h>
#include <numeric>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "ptxgen.h"
#include "tests/skip.hpp"

namespace ptxgen::test {

/// Null if there is no such entry point, or no driver.
inline void* driver_entry(const char* name) {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  return library ? dlsym(library, name) : nullptr;
}

/// The arguments must have the widths of the driver's parameters.
template <class... Parameters>
void cuda(const char* name, Parameters... arguments) {
  const auto entry = reinterpret_cast<int (*)(Parameters...)>(driver_entry(name));
  if (!entry) throw std::runtime_error(std::string("the driver lacks ") + name);
  if (const int result = entry(arguments...)) throw std::runtime_error(name + (" gave " + std::to_string(result)));
}

inline void ok(ptxgen_status status) {
  if (status != PTXGEN_OK) throw std::runtime_error("status " + std::to_string(status) + ": " + ptxgen_last_error());
}

inline void skip_without_gpu() {
  const auto initialise = reinterpret_cast<int (*)(unsigned)>(driver_entry("cuInit"));
  if (!initialise || initialise(0) != 0) skip_program("there is no GPU");
}

inline int device_attribute(int attribute) {
  int value = 0;
  cuda("cuDeviceGetAttribute", &value, attribute, 0);
  return value;
}

/// A context with a stream. It is current on the thread that made it, until another is made, and takes its memory
/// along.
struct Gpu {
  explicit Gpu(int device = 0) {
    constexpr unsigned kNonBlocking = 1;
    cuda("cuInit", 0U);
    cuda("cuCtxCreate_v2", &context, 0U, device);
    cuda("cuStreamCreate", &stream, kNonBlocking);
  }
  ~Gpu() { reinterpret_cast<int (*)(void*)>(driver_entry("cuCtxDestroy_v2"))(context); }
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;

  void* context = nullptr;
  ptxgen_stream stream = nullptr;
};

/// In the current context.
inline ptxgen_device_buffer allocate(std::uint64_t bytes) {
  ptxgen_device_buffer buffer = {0, bytes};
  if (bytes != 0) cuda("cuMemAlloc_v2", &buffer.address, bytes);
  return buffer;
}

template <class T>
void upload(ptxgen_device_buffer buffer, const std::vector<T>& values, ptxgen_stream stream) {
  cuda("cuMemcpyHtoDAsync_v2", buffer.address, values.data(), values.size() * sizeof(T), stream);
  cuda("cuStreamSynchronize", stream);
}

template <class T>
std::vector<T> download(ptxgen_device_buffer buffer, ptxgen_stream stream) {
  std::vector<T> values(buffer.bytes / sizeof(T));
  cuda("cuMemcpyDtoHAsync_v2", values.data(), buffer.address, buffer.bytes, stream);
  cuda("cuStreamSynchronize", stream);
  return values;
}

/// What `record` enqueues in a stream, captured by default in the global mode, which is the strictest.
class Graph {
 public:
  template <class Record>
  Graph(ptxgen_stream stream, Record record, int mode = 0) : stream_(stream) {
    cuda("cuStreamBeginCapture_v2", stream, mode);
    record();
    cuda("cuStreamEndCapture", stream, &graph_);
    cuda("cuGraphInstantiateWithFlags", &executable_, graph_, std::uint64_t{0});
  }

  void* handle() const { return graph_; }
  void replay() const { cuda("cuGraphLaunch", executable_, stream_); }

  /// Leaves only what a replay needs, as PyTorch does.
  void keep_only_executable() { cuda("cuGraphDestroy", std::exchange(graph_, nullptr)); }

  void destroy() {
    if (graph_) keep_only_executable();
    cuda("cuGraphExecDestroy", executable_);
  }

 private:
  ptxgen_stream stream_;
  void* graph_ = nullptr;
  void* executable_ = nullptr;
};

/// A kernel, with a bundle and a bank of its own.
struct Handles {
  Handles(const char* folder, const char* name) {
    ok(ptxgen_bundle_open(folder, &bundle));
    ok(ptxgen_bundle_find(bundle, name, &kernel));
  }
  ~Handles() { close(); }
  Handles(const Handles&) = delete;
  Handles& operator=(const Handles&) = delete;

  void close() {
    ptxgen_bank_close(std::exchange(bank, nullptr));
    ptxgen_bundle_close(std::exchange(bundle, nullptr));
  }

  ptxgen_bundle* bundle = nullptr;
  ptxgen_kernel* kernel = nullptr;
  ptxgen_bank* bank = nullptr;
};

/// The frozen bundle's kernel at k = 32: y[i] = x[i] + w[i] + scales[0] + a number that tells how it ran.
struct GatherHandles : Handles {
  static constexpr std::array<std::int64_t, 2> kSizes = {0, 32};
  static constexpr std::uint8_t kScale = 100;
  static constexpr auto kCodes = [] {
    std::array<std::uint8_t, 64> codes{};
    for (std::size_t i = 0; i < codes.size(); ++i) codes[i] = static_cast<std::uint8_t>(i);
    return codes;
  }();
  static constexpr std::array<ptxgen_host_buffer, 4> kPlanes = {{{}, {kCodes.data(), kCodes.size()}, {&kScale, 1}, {}}};
  static constexpr ptxgen_weights kWeights = {sizeof(ptxgen_weights), kPlanes.data(), 4, kSizes.data(), 2};

  GatherHandles() : Handles("tests/runtime/fixtures/gather", "gather") {}

  explicit GatherHandles(ptxgen_stream stream) : GatherHandles() {
    ok(ptxgen_weights_admit(kernel, &kWeights, stream, &bank));
    ok(ptxgen_kernel_prepare(kernel, stream));
  }
};

/// Buffers for that kernel, in the current context, which must be the stream's.
struct GatherCall {
  using Words = std::vector<std::uint32_t>;
  static constexpr std::uint32_t kMaxRows = 32;
  static constexpr std::uint32_t kInput = 1000;

  explicit GatherCall(ptxgen_stream in) : stream(in) {
    upload(x, Words(kMaxRows, kInput), stream);
    upload(y, Words(kMaxRows), stream);
  }

  ptxgen_status launch(const Handles& handles, std::int64_t m) const {
    const std::array<ptxgen_device_buffer, 4> operands = {x, {}, {}, y};
    const std::array values = {m, GatherHandles::kSizes[1]};
    const ptxgen_launch launch = {sizeof launch, operands.data(), 4, values.data(), 2, handles.bank, workspace};
    return ptxgen_kernel_launch(handles.kernel, &launch, stream);
  }

  /// Clears them too, so that no launch is credited with the results of another.
  Words take_results() const {
    Words words = download<std::uint32_t>(y, stream);
    upload(y, Words(kMaxRows), stream);
    return words;
  }

  Words expected(std::uint32_t m) const {
    const std::uint32_t extra = m <= 4 ? target : (m + 1) / 2;
    Words words(kMaxRows);
    for (std::uint32_t i = 0; i < m; ++i) words[i] = kInput + i + GatherHandles::kScale + extra;
    return words;
  }

  ptxgen_stream stream;
  ptxgen_device_buffer x = allocate(4 * kMaxRows);
  ptxgen_device_buffer y = allocate(4 * kMaxRows);
  ptxgen_device_buffer workspace = allocate(4 * kMaxRows + 16);
  std::uint32_t target = device_attribute(/* the capability's major */ 75) >= 9 ? 90 : 75;
};

/// A frozen kernel that takes a scalar and a tensor map, at m = 2.
struct WindowCall : Handles {
  static constexpr std::int64_t kRows = 2;

  explicit WindowCall(ptxgen_stream stream) : Handles("tests/runtime/fixtures/window", "window"), stream(stream) {
    std::vector<float> x(22);
    std::iota(x.begin(), x.end(), 0.0F);
    operands = {allocate(x.size() * sizeof(float)), allocate(16 * sizeof(float))};
    upload(operands[0], x, stream);
  }

  ptxgen_launch request(const float& alpha) const {
    return {sizeof(ptxgen_launch), operands.data(), operands.size(), &kRows, 1, nullptr, {}, 0, &alpha, 1};
  }
  ptxgen_status launch(const ptxgen_launch& request) const { return ptxgen_kernel_launch(kernel, &request, stream); }
  std::vector<float> results() const { return download<float>(operands[1], stream); }

  static std::vector<float> expected(float alpha) {
    std::vector<float> y = {4, 5, 6, 7, 8, 9, 0, 0, 16, 17, 18, 19, 20, 21, 0, 0};
    for (float& value : y) value *= alpha;
    return y;
  }

  ptxgen_stream stream;
  std::array<ptxgen_device_buffer, 2> operands{};
};

}  // namespace ptxgen::test
