#include "integrations/ggml/cuda.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <dlfcn.h>

#include <fmt/format.h>

struct CUgraph_st;

namespace ptxgen::ggml::cuda {
namespace {

constexpr int kSuccess = 0, kOutOfMemory = 2;
constexpr unsigned kPortable = 1, kNonBlocking = 1;
/// Other threads may then allocate and wait.
constexpr int kRelaxedCapture = 2;

void* driver() {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  return library;
}

/// An entry point's name, as a template's argument.
template <std::size_t kSize>
struct Name {
  constexpr Name(const char (&name)[kSize]) { std::copy_n(name, kSize, text); }

  char text[kSize]{};
};

/// The arguments must have the very types of the entry point's parameters.
template <Name kName, class... Arguments>
int try_call(Arguments... arguments) {
  static const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(driver(), kName.text));
  constexpr int kNotFound = 500;
  return function ? function(arguments...) : kNotFound;
}

template <Name kName, class... Arguments>
void call(Arguments... arguments) {
  const int result = try_call<kName>(arguments...);
  if (result == kSuccess) return;
  const char* words = nullptr;
  try_call<"cuGetErrorString">(result, &words);
  throw Error(fmt::format("{} gave error {}: {}", kName.text, result, words ? words : "unknown"),
              result == kOutOfMemory);
}

int device(int ordinal) {
  int handle = 0;
  call<"cuDeviceGet">(&handle, ordinal);
  return handle;
}

template <Name kName>
std::string device_text(int ordinal) {
  std::array<char, 256> text{};
  call<kName>(text.data(), static_cast<int>(text.size()), device(ordinal));
  return text.data();
}

}  // namespace

int device_count() {
  if (!driver()) throw Error(fmt::format("could not open the NVIDIA driver: {}", dlerror()), false);
  call<"cuInit">(0U);
  int count = 0;
  call<"cuDeviceGetCount">(&count);
  return count;
}

std::string device_name(int ordinal) { return device_text<"cuDeviceGetName">(ordinal); }

std::string bus_id(int ordinal) {
  std::string id = device_text<"cuDeviceGetPCIBusId">(ordinal);
  for (char& letter : id) letter = static_cast<char>(std::tolower(letter));
  return id;
}

Context::Context(int ordinal) { call<"cuDevicePrimaryCtxRetain">(&handle_, device(ordinal)); }

Context::Scope::Scope(const Context& context) { call<"cuCtxPushCurrent_v2">(context.handle_); }

Context::Scope::~Scope() {
  CUctx_st* popped = nullptr;
  try_call<"cuCtxPopCurrent_v2">(&popped);
}

void memory_info(std::size_t* free, std::size_t* total) { call<"cuMemGetInfo_v2">(free, total); }

// These fail only once the context has, which some other call reports.
void Release::operator()(std::byte* device_memory) const { try_call<"cuMemFree_v2">(address_of(device_memory)); }
void Release::operator()(CUstream_st* stream) const { try_call<"cuStreamDestroy_v2">(stream); }
void Release::operator()(CUgraphExec_st* graph) const { try_call<"cuGraphExecDestroy">(graph); }
void free_pinned(void* memory) { try_call<"cuMemFreeHost">(memory); }

Memory allocate(std::size_t bytes) {
  Address address = 0;
  call<"cuMemAlloc_v2">(&address, bytes);
  return Memory{reinterpret_cast<std::byte*>(address)};
}

void* allocate_pinned(std::size_t bytes) {
  void* memory = nullptr;
  call<"cuMemHostAlloc">(&memory, bytes, kPortable);
  return memory;
}

Stream::Stream() {
  CUstream_st* stream = nullptr;
  call<"cuStreamCreate">(&stream, kNonBlocking);
  handle_.reset(stream);
}

void Stream::upload(Address to, const void* from, std::size_t bytes) const {
  call<"cuMemcpyHtoDAsync_v2">(to, from, bytes, get());
}

void Stream::download(void* to, Address from, std::size_t bytes) const {
  call<"cuMemcpyDtoHAsync_v2">(to, from, bytes, get());
}

void Stream::copy(Address to, Address from, std::size_t bytes) const {
  call<"cuMemcpyDtoDAsync_v2">(to, from, bytes, get());
}

void Stream::fill_bytes(Address to, std::uint8_t value, std::size_t count) const {
  call<"cuMemsetD8Async">(to, value, count, get());
}

void Stream::fill_words(Address to, std::uint32_t value, std::size_t count) const {
  call<"cuMemsetD32Async">(to, value, count, get());
}

void Stream::launch(const Graph& graph) const { call<"cuGraphLaunch">(graph.get(), get()); }

void Stream::synchronize() const { call<"cuStreamSynchronize">(get()); }

Graph Stream::capture(const std::function<void()>& enqueue) const {
  const auto destroy = [](CUgraph_st* graph) { try_call<"cuGraphDestroy">(graph); };
  using Recording = std::unique_ptr<CUgraph_st, decltype(destroy)>;
  CUgraph_st* ended = nullptr;
  call<"cuStreamBeginCapture_v2">(get(), kRelaxedCapture);
  try {
    enqueue();
  } catch (...) {
    try_call<"cuStreamEndCapture">(get(), &ended);
    const Recording abandoned{ended};
    throw;
  }
  call<"cuStreamEndCapture">(get(), &ended);
  const Recording recording{ended};
  CUgraphExec_st* graph = nullptr;
  call<"cuGraphInstantiateWithFlags">(&graph, recording.get(), 0ULL);
  return Graph{graph};
}

}  // namespace ptxgen::ggml::cuda
