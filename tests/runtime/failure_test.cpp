// What the C API does when the driver fails it.
#include <algorithm>
#include <optional>

#include "child.hpp"
#include "simulated.hpp"

namespace ptxgen::test {
namespace {

namespace cu = runtime::cu;

constexpr cu::Result kUnknownError = 999;
constexpr cu::Result kDeinitialized = 4;
constexpr int kGlobalMode = 0;

/// Goes past the spy, so it may be called from inside it.
int exchange_capture_mode(int mode) {
  reinterpret_cast<int (*)(int*)>(sim::driver_symbol("cuThreadExchangeStreamCaptureMode"))(&mode);
  return mode;
}

int capture_mode() {
  const int mode = exchange_capture_mode(kGlobalMode);
  exchange_capture_mode(mode);
  return mode;
}

void* current_context() {
  void* context = nullptr;
  cuda("cuCtxGetCurrent", &context);
  return context;
}

/// Fails one of the driver calls that the runtime makes, chosen by its index, and judges the API call that made it.
class Saboteur {
 public:
  Saboteur(Spy& spy, int doomed) : spy_(spy), countdown_(doomed) {}

  /// Empty if there were not that many calls.
  std::string_view victim() const { return victim_; }

  /// The call must report the failure, and succeed when it is made again.
  template <class Call>
  void attempt(Call call) {
    ptxgen_status status = PTXGEN_OK;
    if (strikes([&] { status = call(); }) && !victim_undoes_) {
      check_error(PTXGEN_DRIVER_FAILED, "999", status);
      if (status != PTXGEN_OK) status = call();
    }
    ok(status);
  }

  /// Whether the failure came during `call`, which must leave the thread as it found it.
  template <class Call>
  bool strikes(Call call) {
    const bool was_armed = victim_.empty();
    void* const context = current_context();
    spy_.interfere = [this](std::string_view name) { return interfere(name); };
    call();
    spy_.interfere = nullptr;
    const bool struck = was_armed && !victim_.empty();

    // Nothing can make up for a failure of the very call that undoes something.
    void* popped = nullptr;
    if (struck && victim_ == "cuCtxPopCurrent_v2") cuda("cuCtxPopCurrent_v2", &popped);
    if (struck && victim_undoes_ && victim_ == "cuThreadExchangeStreamCaptureMode") exchange_capture_mode(kGlobalMode);
    INFO("after a failure of ", std::string(victim_));
    CHECK(current_context() == context);
    CHECK(capture_mode() == kGlobalMode);
    return struck;
  }

 private:
  cu::Result interfere(std::string_view name) {
    if (countdown_-- != 0) return cu::kSuccess;
    victim_ = name;
    victim_undoes_ = name == "cuCtxPopCurrent_v2" || name == "cuUserObjectRelease" ||
                     (name == "cuThreadExchangeStreamCaptureMode" && capture_mode() != kGlobalMode);
    return kUnknownError;
  }

  Spy& spy_;
  int countdown_;
  std::string_view victim_;
  bool victim_undoes_ = false;
};

/// Every API call that reaches the driver.
void run_scenario(Saboteur& saboteur, const GatherCall& call) {
  GatherHandles lazy;
  GatherHandles one;
  GatherHandles all;
  for (GatherHandles* gather : {&lazy, &one, &all}) {
    saboteur.attempt(
        [&] { return ptxgen_weights_admit(gather->kernel, &GatherHandles::kWeights, call.stream, &gather->bank); });
  }
  saboteur.attempt([&] { return ptxgen_kernel_prepare(one.kernel, call.stream); });
  saboteur.attempt([&] { return ptxgen_bundle_prepare(all.bundle, call.stream); });
  saboteur.attempt([&] { return call.launch(lazy, 8); });
  CHECK(call.take_results() == call.expected(8));

  Graph graph(call.stream, [&] {
    saboteur.attempt([&] { return call.launch(one, 4); });
    saboteur.attempt([&] { return call.launch(all, 16); });
  });
  for (GatherHandles* gather : {&lazy, &one, &all}) saboteur.strikes([&] { gather->close(); });
  graph.replay();
  CHECK(call.take_results() == call.expected(16));
  graph.destroy();
  saboteur.strikes(ptxgen_collect);
}

TEST_CASE_FIXTURE(OnSimulator,
                  "with each driver call failing in turn, the API reports it, leaks nothing and recovers") {
  const GatherCall call(stream);
  ok(call.launch(GatherHandles(stream), 1));  // The driver is initialised only once, which the next test covers.
  std::optional<Gpu> elsewhere;
  SUBCASE("in the current context") {}
  SUBCASE("in another") { elsewhere.emplace(); }

  int doomed = 0;
  for (;; ++doomed) {
    CAPTURE(doomed);
    sim::LiveObjects allowed = sim::live_objects();
    Saboteur saboteur(*this, doomed);
    run_scenario(saboteur, call);
    ptxgen_collect();

    const std::string victim(saboteur.victim());
    CAPTURE(victim);
    const sim::LiveObjects live = sim::live_objects();
    allowed.allocations += victim == "cuMemFree_v2";
    allowed.modules += victim == "cuModuleUnload";
    if (victim == "cuUserObjectRelease") {
      // The object then holds on to what it guards: one module, or one bank's two planes.
      ++allowed.user_objects;
      (live.modules > allowed.modules ? allowed.modules : allowed.allocations) +=
          live.modules > allowed.modules ? 1 : 2;
    }
    CHECK(live.allocations <= allowed.allocations);
    CHECK(live.modules <= allowed.modules);
    CHECK(live.user_objects == allowed.user_objects);
    if (victim.empty()) break;
  }
  CHECK(doomed > 100);
}

// It needs a process in which the runtime has not met the driver yet, so CTest runs it on its own.
TEST_CASE("first contact with the driver" * doctest::skip()) {
  Spy spy;
  const GatherHandles gather;
  // What needs no GPU leaves the driver alone, so that the process may still fork.
  std::uint64_t bytes = 0;
  ok(ptxgen_kernel_workspace_bytes(gather.kernel, GatherHandles::kSizes.data(), 2, &bytes));
  ok(ptxgen_weights_check(gather.kernel, &GatherHandles::kWeights));
  ptxgen_collect();
  CHECK(spy.calls.empty());

  const auto prepare = [&] { return ptxgen_kernel_prepare(gather.kernel, nullptr); };
  hide_driver = true;
  check_error(PTXGEN_NO_DRIVER, "install one", prepare());
  hide_driver = false;

  spy.version = 11070;
  check_error(PTXGEN_DRIVER_TOO_OLD, "CUDA 11.8, but the installed one supports 11.7", prepare());
  spy.version = 0;
  spy.interfere = [](std::string_view name) { return name == "cuDriverGetVersion" ? kUnknownError : cu::kSuccess; };
  check_error(PTXGEN_NO_DRIVER, "not a working", prepare());
  spy.interfere = [](std::string_view name) { return name == "cuInit" ? cu::kNoDevice : cu::kSuccess; };
  check_error(PTXGEN_NO_DEVICE, "CUDA_VISIBLE_DEVICES", prepare());
  spy.interfere = nullptr;
  check_error(PTXGEN_WRONG_CONTEXT, "make a context current", prepare());

  const Gpu gpu;
  const GatherCall call(gpu.stream);
  ok(call.launch(GatherHandles(gpu.stream), 4));
  CHECK(call.take_results() == call.expected(4));
}

TEST_CASE_FIXTURE(OnSimulator, "a failure of the device has its own status and says what to do") {
  GatherHandles gather;
  const auto fail_with = [&](std::string_view doomed, cu::Result result) {
    interfere = [=](std::string_view name) { return name == doomed ? result : cu::kSuccess; };
  };
  fail_with("cuMemAlloc_v2", cu::kOutOfMemory);
  check_error(PTXGEN_OUT_OF_MEMORY, "64 bytes",
              ptxgen_weights_admit(gather.kernel, &GatherHandles::kWeights, stream, &gather.bank));
  CHECK(gather.bank == nullptr);
  fail_with("cuModuleLoadDataEx", cu::kInvalidPtx);
  check_error(PTXGEN_JIT_FAILED, "sm_90/gather.ptx", ptxgen_kernel_prepare(gather.kernel, stream));
  interfere = nullptr;

  sim::configure_device(75, 40);
  const Gpu turing;
  const Handles outer("generated/einsum", "outer");
  check_error(PTXGEN_NO_TARGET, "add a target up to sm_75", ptxgen_kernel_prepare(outer.kernel, turing.stream));
}

TEST_CASE_FIXTURE(OnSimulator, "a forked child is told why it cannot launch, and its parent carries on") {
  const GatherHandles gather(stream);
  const GatherCall call(stream);
  ok(call.launch(gather, 4));
  CHECK(forked_child_is_told_why(call, gather, 4));
  ok(call.launch(gather, 8));
  CHECK(call.take_results() == call.expected(8));
}

TEST_CASE_FIXTURE(OnSimulator, "exit calls no driver, whatever is still open, cached or uncollected") {
  const GatherCall call(stream);
  const GatherHandles open(stream);
  ok(call.launch(open, 4));
  GatherHandles uncollected(stream);
  Graph graph(stream, [&] { ok(call.launch(uncollected, 8)); });
  uncollected.close();
  graph.destroy();
  CHECK(succeeds_in_child([&]() -> bool {
    interfere = [](std::string_view) -> cu::Result { std::_Exit(1); };
    std::exit(0);
  }));
}

TEST_CASE_FIXTURE(OnSimulator, "handles that are closed after the driver has shut down release nothing") {
  GatherHandles gather(stream);
  ok(GatherCall(stream).launch(gather, 4));
  calls.clear();
  interfere = [](std::string_view) { return kDeinitialized; };
  gather.close();
  interfere = nullptr;
  CHECK_FALSE(calls.empty());
  for (const char* release : {"cuModuleUnload", "cuMemFree_v2"}) CHECK(std::ranges::count(calls, release) == 0);
}

}  // namespace
}  // namespace ptxgen::test
