// Stream capture, graphs and user objects.
#include <thread>

#include <doctest/doctest.h>

#include "ir/sim/driver/abi.hpp"
#include "ir/sim/driver/driver.hpp"
#include "kernels.hpp"

namespace ptxgen::test {
namespace {

namespace abi = sim::abi;
using abi::CaptureMode;
using abi::CaptureStatus;

constexpr std::size_t kWord = 4;

/// A blocking stream, a word of memory, and a kernel that adds its parameter to the word.
struct Rig {
  Rig() {
    sim.call("cuStreamCreate", &stream, 0U);
    load();
  }
  ~Rig() { sim.try_call("cuStreamDestroy_v2", stream); }

  void load() {
    sim.call("cuModuleLoadData", &module, adder.text.c_str());
    sim.call("cuModuleGetFunction", &function, module, "k");
  }

  int add(std::uint32_t amount, void* on) {
    std::array<void*, 3> parameters{&total, &total, &amount};
    return sim.try_call("cuLaunchKernel", function, 1U, 1U, 1U, 1U, 1U, 1U, 0U, on, parameters.data(), nullptr);
  }

  void begin(CaptureMode mode = CaptureMode::Global) const { sim.call("cuStreamBeginCapture_v2", stream, mode); }
  int end() { return sim.try_call("cuStreamEndCapture", stream, &graph); }

  CaptureStatus status() const {
    CaptureStatus answer{};
    sim.call("cuStreamIsCapturing", stream, &answer);
    return answer;
  }

  void* instantiate() const {
    void* executable = nullptr;
    sim.call("cuGraphInstantiateWithFlags", &executable, graph, std::uint64_t{0});
    return executable;
  }

  int try_allocate() const {
    std::uint64_t address = 0;
    return sim.try_call("cuMemAlloc_v2", &address, kWord);
  }

  void* user_object(void* data, void (*destroy)(void*)) const {
    void* object = nullptr;
    sim.call("cuUserObjectCreate", &object, data, destroy, 1U, abi::kUserObjectNoDestructorSync);
    return object;
  }

  Device sim = simulator();
  Kernel adder = small_kernel(
      1, 0,
      "ld.param.b32 %r10, [word]; ld.global.b32 %r11, [%rd1]; add.u32 %r11, %r11, %r10; st.global.b32 [%rd1], %r11;");
  std::uint64_t total = sim.upload({0});
  void *stream = nullptr, *module = nullptr, *function = nullptr, *graph = nullptr;
};

void count_call(void* counter) { ++*static_cast<int*>(counter); }

TEST_CASE_FIXTURE(Rig, "a capture runs nothing, and each replay runs it all with the arguments that it was given") {
  const std::uint64_t copy = sim.upload({0});
  std::uint32_t result = 0;
  begin();
  CHECK(add(5, stream) == abi::SUCCESS);
  CHECK(add(2, stream) == abi::SUCCESS);
  sim.call("cuMemcpyDtoDAsync_v2", copy, total, kWord, stream);
  sim.call("cuMemcpyDtoHAsync_v2", &result, copy, kWord, stream);
  sim.call("cuMemsetD32Async", copy, 9U, std::size_t{1}, stream);
  CHECK(sim.try_call("cuMemsetD32Async", copy, 9U, std::size_t{2}, stream) == abi::ERROR_INVALID_VALUE);
  REQUIRE(end() == abi::SUCCESS);
  CHECK(sim.download(total, 1) == Words{0});
  CHECK(sim.download(copy, 1) == Words{0});

  void* const executable = instantiate();
  sim.call("cuGraphDestroy", graph);
  for (const std::uint32_t expected : {7, 14}) {
    sim.call("cuGraphLaunch", executable, stream);
    CHECK(result == expected);
  }
  CHECK(sim.download(copy, 1) == Words{9});
  sim.call("cuGraphExecDestroy", executable);
  CHECK(sim.try_call("cuGraphLaunch", executable, stream) == abi::ERROR_INVALID_VALUE);
}

TEST_CASE_FIXTURE(Rig, "a capture tells its id, its graph and its last node") {
  CaptureStatus state{};
  std::uint64_t id = 0;
  void* growing = nullptr;
  std::size_t count = 9;
  const auto ask = [&] { sim.call("cuStreamGetCaptureInfo_v2", stream, &state, &id, &growing, nullptr, &count); };
  CHECK(end() == abi::ERROR_ILLEGAL_STATE);
  CHECK(sim.try_call("cuStreamBeginCapture_v2", nullptr, CaptureMode::Global) == abi::ERROR_STREAM_CAPTURE_UNSUPPORTED);
  begin();
  CHECK(sim.try_call("cuStreamBeginCapture_v2", stream, CaptureMode::Global) == abi::ERROR_ILLEGAL_STATE);
  ask();
  CHECK(state == CaptureStatus::Active);
  CHECK(count == 0);
  add(1, stream);
  ask();
  CHECK(count == 1);
  CHECK(sim.try_call("cuGraphDestroy", growing) == abi::ERROR_ILLEGAL_STATE);
  CHECK(sim.try_call("cuStreamIsCapturing", nullptr, &state) == abi::ERROR_STREAM_CAPTURE_IMPLICIT);
  CHECK(end() == abi::SUCCESS);
  CHECK(graph == growing);
  const std::uint64_t first_id = id;
  begin();
  ask();
  CHECK(id != first_id);
}

TEST_CASE_FIXTURE(Rig, "an illegal call invalidates the capture") {
  const auto check = [&](abi::Result expected, const std::function<int()>& illegal) {
    const sim::LiveObjects before = sim::live_objects();
    begin();
    CHECK(illegal() == expected);
    CHECK(status() == CaptureStatus::Invalidated);
    CHECK(add(1, stream) == abi::ERROR_STREAM_CAPTURE_INVALIDATED);
    CHECK(end() == abi::ERROR_STREAM_CAPTURE_INVALIDATED);
    CHECK(graph == nullptr);
    CHECK(status() == CaptureStatus::None);
    CHECK(sim::live_objects() == before);
  };
  const abi::Result unsupported = abi::ERROR_STREAM_CAPTURE_UNSUPPORTED;
  check(unsupported, [&] { return sim.try_call("cuStreamSynchronize", stream); });
  check(unsupported, [&] { return sim.try_call("cuCtxSynchronize"); });
  check(unsupported, [&] { return try_allocate(); });
  check(unsupported, [&] { return sim.try_call("cuMemFree_v2", total); });
  check(unsupported, [&] { return sim.try_call("cuModuleLoadData", &module, adder.text.c_str()); });
  check(unsupported, [&] { return sim.try_call("cuModuleUnload", module); });
  check(abi::ERROR_STREAM_CAPTURE_IMPLICIT, [&] { return add(1, nullptr); });
  check(abi::ERROR_STREAM_CAPTURE_IMPLICIT, [&] { return sim.try_call("cuMemcpyDtoD_v2", total, total, kWord); });
  check(abi::ERROR_STREAM_CAPTURE_WRONG_THREAD, [&] {
    int result = 0;
    std::thread{[&] { result = end(); }}.join();
    return result;
  });
}

TEST_CASE_FIXTURE(Rig, "the legacy stream stays usable while a non-blocking stream captures") {
  sim.call("cuStreamDestroy_v2", stream);
  sim.call("cuStreamCreate", &stream, abi::kStreamNonBlocking);
  begin();
  CHECK(add(3, nullptr) == abi::SUCCESS);
  CHECK(end() == abi::SUCCESS);
  CHECK(sim.download(total, 1) == Words{3});
}

TEST_CASE_FIXTURE(Rig, "the capture's mode and the thread's decide who may allocate") {
  using enum CaptureMode;
  const auto allowed = [&](CaptureMode of_capture, CaptureMode of_thread, bool from_another_thread) {
    int result = 0;
    const auto allocate = [&] {
      const Device current = simulator();
      current.call("cuThreadExchangeStreamCaptureMode", &of_thread);
      result = try_allocate();
      current.call("cuThreadExchangeStreamCaptureMode", &of_thread);
    };
    begin(of_capture);
    from_another_thread ? std::thread{allocate}.join() : allocate();
    CHECK((end() == abi::SUCCESS) == (result == abi::SUCCESS));
    return result == abi::SUCCESS;
  };
  CHECK(allowed(Global, Relaxed, false));
  CHECK(allowed(Relaxed, Global, false));
  CHECK_FALSE(allowed(Global, ThreadLocal, false));
  CHECK_FALSE(allowed(ThreadLocal, Global, false));
  CHECK_FALSE(allowed(Global, Global, true));
  CHECK(allowed(Global, ThreadLocal, true));
  CHECK(allowed(ThreadLocal, Global, true));
}

TEST_CASE_FIXTURE(Rig, "a replay needs its module, and another one loaded in its place will not do") {
  begin();
  add(1, stream);
  end();
  void* const executable = instantiate();
  sim.call("cuModuleUnload", module);
  load();
  CHECK(sim.try_call("cuGraphLaunch", executable, stream) == abi::ERROR_LAUNCH_FAILED);
  CHECK(sim::last_fault() == "entry k: a graph launched it after its module was unloaded");
}

TEST_CASE_FIXTURE(Rig, "a user object lives until the caller, the graph and every executable have let go") {
  const sim::LiveObjects before = sim::live_objects();
  int moved_ends = 0, shared_ends = 0;
  void* const moved = user_object(&moved_ends, count_call);
  void* const shared = user_object(&shared_ends, count_call);
  begin();
  end();
  sim.call("cuGraphRetainUserObject", graph, moved, 1U, abi::kUserObjectMove);
  sim.call("cuGraphRetainUserObject", graph, shared, 1U, 0U);
  CHECK(sim.try_call("cuUserObjectRelease", moved, 1U) == abi::ERROR_INVALID_VALUE);
  void* const executable = instantiate();
  sim.call("cuGraphDestroy", graph);
  CHECK(sim::live_objects().user_objects == before.user_objects + 2);
  CHECK(moved_ends == 0);
  sim.call("cuGraphExecDestroy", executable);
  CHECK(moved_ends == 1);
  CHECK(shared_ends == 0);
  sim.call("cuUserObjectRelease", shared, 1U);
  CHECK(shared_ends == 1);
  CHECK(sim::live_objects() == before);
}

TEST_CASE_FIXTURE(Rig, "a user object's destructor may not call the driver") {
  int result = abi::SUCCESS;
  std::function<void()> destructor = [&] { result = sim.try_call("cuMemFree_v2", total); };
  void* const object = user_object(&destructor, [](void* data) { (*static_cast<std::function<void()>*>(data))(); });
  sim.call("cuUserObjectRelease", object, 1U);
  CHECK(result == abi::ERROR_NOT_PERMITTED);
  CHECK(sim::last_fault().starts_with("a user object's destructor called the driver"));
  CHECK(sim.try_call("cuMemFree_v2", total) == abi::SUCCESS);
}

}  // namespace
}  // namespace ptxgen::test
