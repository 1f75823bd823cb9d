// What programs ask of a driver around their launches: events, page-locked and stream-ordered memory, and sizes.
#include <doctest/doctest.h>

#include "ir/sim/driver/abi.hpp"
#include "ir/sim/driver/driver.hpp"
#include "kernels.hpp"

namespace ptxgen::test {
namespace {

namespace abi = sim::abi;

/// A context of its own, which takes all that a test leaves behind with it.
struct OwnContext {
  OwnContext() {
    sim.call("cuCtxCreate_v3", &context, nullptr, 0, 0U, 0);
    int least = 1, greatest = 1;
    sim.call("cuCtxGetStreamPriorityRange", &least, &greatest);
    sim.call("cuStreamCreateWithPriority", &stream, abi::kStreamNonBlocking, greatest);
  }
  ~OwnContext() { sim.try_call("cuCtxDestroy_v2", context); }

  void* event(unsigned flags = 0) const {
    void* handle = nullptr;
    sim.call("cuEventCreate", &handle, flags);
    return handle;
  }

  Device sim = simulator();
  void *context = nullptr, *stream = nullptr;
};

TEST_CASE_FIXTURE(OwnContext, "there is a time only between recorded events that keep one") {
  void *start = event(), *end = event(), *untimed = event(abi::kEventDisableTiming);
  float milliseconds = -1;
  sim.call("cuEventRecord", start, stream);
  CHECK(sim.try_call("cuEventElapsedTime", &milliseconds, start, end) == abi::ERROR_INVALID_HANDLE);
  for (void* recorded : {end, untimed}) sim.call("cuEventRecord", recorded, stream);
  CHECK(sim.try_call("cuEventQuery", end) == abi::SUCCESS);
  CHECK(sim.try_call("cuStreamWaitEvent", nullptr, untimed, 0U) == abi::SUCCESS);
  CHECK(sim.try_call("cuEventElapsedTime_v2", &milliseconds, start, untimed) == abi::ERROR_INVALID_HANDLE);
  sim.call("cuEventElapsedTime", &milliseconds, start, end);
  CHECK(milliseconds >= 0);
  sim.call("cuEventDestroy_v2", end);
  CHECK(sim.try_call("cuEventSynchronize", end) == abi::ERROR_INVALID_HANDLE);
}

TEST_CASE_FIXTURE(OwnContext, "events and page-locked memory belong to their context") {
  void *other = nullptr, *host = nullptr;
  sim.call("cuCtxCreate_v4", &other, nullptr, 0U, 0);
  void* const foreign = event();
  sim.call("cuMemAllocHost_v2", &host, std::size_t{4});
  CHECK(sim.try_call("cuEventRecord", foreign, stream) == abi::ERROR_INVALID_HANDLE);
  sim.call("cuCtxDestroy_v2", other);
  CHECK(sim.try_call("cuEventDestroy_v2", foreign) == abi::ERROR_INVALID_HANDLE);
  CHECK(sim.try_call("cuMemFreeHost", host) == abi::ERROR_INVALID_VALUE);
}

TEST_CASE_FIXTURE(OwnContext, "waiting for an event or asking after a stream reports a kernel's fault") {
  void* const done = event();
  CHECK_THROWS(sim.launch(small_kernel(1, 0, "st.global.b32 [%rd1], %r0;"), 0, 0));
  CHECK(sim.try_call("cuEventSynchronize", done) == abi::ERROR_ILLEGAL_ADDRESS);
  CHECK(sim.try_call("cuStreamQuery", stream) == abi::ERROR_ILLEGAL_ADDRESS);
  sim::clear_fault();
}

TEST_CASE_FIXTURE(OwnContext, "a graph fills stream-ordered memory and copies it to page-locked memory") {
  std::uint32_t* host = nullptr;
  std::uint64_t memory = 0;
  void *graph = nullptr, *executable = nullptr;
  sim.call("cuMemHostAlloc", &host, std::size_t{8}, abi::kHostAllocPortable);
  sim.call("cuMemAllocAsync", &memory, std::size_t{8}, stream);
  sim.call("cuMemsetD16_v2", memory, std::uint16_t{0x0102}, std::size_t{4});
  sim.call("cuStreamBeginCapture_v2", stream, abi::CaptureMode::Global);
  sim.call("cuMemsetD16Async", memory + 2, std::uint16_t{0x0304}, std::size_t{2}, stream);
  sim.call("cuMemcpyDtoHAsync_v2", host, memory, std::size_t{8}, stream);
  sim.call("cuStreamEndCapture", stream, &graph);
  sim.call("cuGraphInstantiateWithFlags", &executable, graph, std::uint64_t{0});
  sim.call("cuGraphUpload", executable, stream);
  CHECK(host[0] == 0xFFFFFFFF);
  sim.call("cuGraphLaunch", executable, stream);
  CHECK(Words(host, host + 2) == Words{0x03040102, 0x01020304});
  sim.call("cuGraphExecDestroy", executable);
  sim.call("cuGraphDestroy", graph);
  sim.call("cuMemFreeAsync", memory, stream);
  CHECK(sim.try_call("cuMemFreeAsync", memory, stream) == abi::ERROR_INVALID_VALUE);
  sim.call("cuMemFreeHost", host);
  CHECK(sim.try_call("cuMemFreeHost", host) == abi::ERROR_INVALID_VALUE);
}

TEST_CASE_FIXTURE(OwnContext, "what a capture cannot record is refused, and ruins it") {
  void *const mark = event(), *host = nullptr, *graph = nullptr;
  std::uint64_t memory = 0;
  const auto in_capture = [&](const char* name, auto... arguments) {
    sim.call("cuStreamBeginCapture_v2", stream, abi::CaptureMode::Global);
    const int result = sim.try_call(name, arguments...);
    CHECK(sim.try_call("cuStreamEndCapture", stream, &graph) == abi::ERROR_STREAM_CAPTURE_INVALIDATED);
    return result;
  };
  CHECK(in_capture("cuEventRecord", mark, stream) == abi::ERROR_NOT_SUPPORTED);
  CHECK(in_capture("cuStreamWaitEvent", stream, mark, 0U) == abi::ERROR_NOT_SUPPORTED);
  CHECK(in_capture("cuMemAllocAsync", &memory, std::size_t{4}, stream) == abi::ERROR_NOT_SUPPORTED);
  CHECK(in_capture("cuMemAllocHost_v2", &host, std::size_t{4}) == abi::ERROR_STREAM_CAPTURE_UNSUPPORTED);
  CHECK(in_capture("cuStreamQuery", stream) == abi::ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

TEST_CASE_FIXTURE(OwnContext, "free memory shrinks by what is allocated") {
  std::size_t device_total = 0, total = 0, before = 0, after = 0;
  sim.call("cuDeviceTotalMem_v2", &device_total, 0);
  sim.call("cuMemGetInfo_v2", &before, &total);
  sim.allocate(1000);
  sim.call("cuMemGetInfo_v2", &after, &total);
  CHECK(total == device_total);
  CHECK(before - after == 1000);
}

}  // namespace
}  // namespace ptxgen::test
