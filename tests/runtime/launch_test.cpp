#include <algorithm>
#include <set>
#include <thread>
#include <utility>

#include "gather.hpp"
#include "spy_driver.hpp"

namespace ptxgen::runtime {
namespace {

using test::Gather;
using test::Spy;

struct Simulated {
  Spy spy;
  Driver driver{Spy::resolve};
  Context context = Context::primary(driver);
};

/// Records a launch's calls into a graph, which is then thrown away.
class Capturing {
 public:
  Capturing(const Context& context, Launch& launch) : driver_(context.driver()), stream_(launch.stream) {
    const ContextScope current(context);
    call("cuStreamCreate", &stream_, 1U);
    call("cuStreamBeginCapture_v2", stream_, 0);
  }

  void finish() {
    void* graph = nullptr;
    call("cuStreamEndCapture", stream_, &graph);
    call("cuGraphDestroy", graph);
    call("cuStreamDestroy_v2", std::exchange(stream_, nullptr));
    collect_graph_resources();
  }

 private:
  template <class... Parameters>
  void call(const char* name, Parameters... parameters) const {
    driver_.check(driver_.entry_point<Parameters...>(name)(parameters...), name);
  }

  const Driver& driver_;
  cu::Stream& stream_;
};

cu::Context current_context(const Driver& driver) {
  cu::Context context = nullptr;
  driver.check(driver.cuCtxGetCurrent(&context), "query the context");
  return context;
}

TEST_CASE_FIXTURE(Simulated, "the frozen bundle runs, on the target and variant that fit") {
  SUBCASE("the best target") {
    const Gather gather(context);
    gather.run(4);
    CHECK(gather.results() == Gather::expected(4, 90));
  }
  SUBCASE("a forced target") {
    const Gather gather(context, "sm_75");
    gather.run(3);
    CHECK(gather.results() == Gather::expected(3, 75));
  }
  SUBCASE("two steps and a workspace, with the card's own SM count") {
    sim::configure_device(86, 7);
    const Gather gather(context);
    CHECK(gather.kernel.code().target == "sm_75");
    gather.run(32);
    CHECK(gather.results() == Gather::expected(32, 7));
  }
  SUBCASE("no rows, no buffers and no launch") {
    Gather gather(context);
    gather.operands = {};
    gather.run(0);
    CHECK(spy.dependent_launches.empty());
  }
  CHECK(spy.resources == 1);
}

TEST_CASE_FIXTURE(Simulated, "bad buffers are refused before anything is enqueued") {
  Gather gather(context);
  const auto refused = [&](const std::string& words, Buffer& buffer, Buffer bad) {
    const Buffer good = std::exchange(buffer, bad);
    CHECK_REFUSED(InvalidArgument, words, gather.run(8));
    buffer = good;
  };
  Buffer& x = gather.operands[Gather::X];
  Buffer& y = gather.operands[Gather::Y];
  Buffer& workspace = gather.launch.workspace;
  refused("x is null", x, {0, 32});
  refused("x has 31 bytes, but needs 32", x, {x.address, 31});
  refused("x is misaligned", x, {x.address + 8, 32});
  refused("y is misaligned", y, {y.address + 2, 32});
  refused("x runs off the end", x, {~std::uint64_t{15}, 32});
  refused("y overlaps x", y, {x.address + 28, 32});
  refused("y overlaps x", y, {x.address - 28, 32});
  refused("the workspace has 47 bytes, but needs 48", workspace, {workspace.address, 47});
  refused("the workspace is misaligned", workspace, {workspace.address + 8, 48});
  refused("the workspace overlaps x", workspace, {x.address + 16, 48});
  refused("w is given both", gather.operands[Gather::W], {x.address, 64});
  CHECK_REFUSED(InvalidArgument, "but the bank holds block_fp8 [2, 32]", gather.run(8, 16));
  CHECK_REFUSED(InvalidArgument, "4 operands, but 0", gather.kernel.launch({}, {}));
  gather.launch.bank = nullptr;
  CHECK_REFUSED(InvalidArgument, "w is null", gather.run(8));
  CHECK(spy.dependent_launches.empty());

  // Only the bytes that this launch addresses count, so neighbours in one allocation are fine.
  gather.launch.bank = &gather.bank;
  x = {gather.y.buffer().address + 32, 96};
  gather.run(8);
  CHECK(gather.results()[7] == Gather::kUnwritten + 14 + Gather::kScale + 4);
}

TEST_CASE_FIXTURE(Simulated, "a launch is dependent only if its step allows it and its weights are constant") {
  Gather gather(context);
  gather.run(8);
  CHECK(std::exchange(spy.dependent_launches, {}) == std::vector{true, false});

  DeviceMemory codes(context, 64);
  DeviceMemory scales(context, 1);
  codes.upload(Gather::codes());
  scales.upload(Gather::scales());
  gather.launch.bank = nullptr;
  gather.operands[Gather::W] = codes.buffer();
  gather.operands[Gather::Scales] = scales.buffer();
  gather.run(1);
  gather.launch.constant_weights = true;
  gather.run(1);
  Gather(context, "sm_75").run(1);
  CHECK(spy.dependent_launches == std::vector{false, true, false});
}

TEST_CASE_FIXTURE(Simulated, "a prepared launch makes only calls that a capture allows") {
  Gather gather(context);
  gather.run(8);
  Capturing capture(context, gather.launch);
  spy.calls.clear();
  gather.run(8);
  CHECK(std::set(spy.calls.begin(), spy.calls.end()) ==
        std::set<std::string_view>{"cuCtxGetCurrent", "cuCtxPushCurrent_v2", "cuStreamGetCaptureInfo_v2",
                                   "cuUserObjectCreate", "cuGraphRetainUserObject", "cuLaunchKernelEx",
                                   "cuCtxPopCurrent_v2"});
  CHECK_REFUSED(Capturing, "admit them first", gather.admit(context, gather.launch.stream));
  CHECK(std::ranges::count(spy.calls, "cuMemAlloc_v2") == 0);
  capture.finish();
}

TEST_CASE_FIXTURE(Simulated, "a driver without programmatic edges captures ordinary launches") {
  spy.version = 12020;
  const Driver old(Spy::resolve);
  Gather gather(Context::primary(old));
  gather.run(1);
  Capturing capture(gather.context, gather.launch);
  gather.run(1);
  capture.finish();
  CHECK(spy.dependent_launches == std::vector{true, false});
}

TEST_CASE_FIXTURE(Simulated, "a kernel works from a fresh thread and under another context, and restores it") {
  Gather gather(context);
  std::thread([&] {
    gather.run(2);
    CHECK(current_context(driver) == nullptr);
    CHECK_REFUSED(WrongContext, "make a context current", Context::of(driver, nullptr));
  }).join();
  CHECK(gather.results() == Gather::expected(2, 90));

  const Context other = Context::primary(driver, 1);
  const ContextScope scope(other);
  gather.run(4);
  CHECK(gather.results() == Gather::expected(4, 90));
  CHECK(Context::of(driver, nullptr) == other);

  const Bank foreign = gather.admit(other);
  gather.launch.bank = &foreign;
  CHECK_REFUSED(WrongContext, "another context", gather.run(4));
}

TEST_CASE_FIXTURE(Simulated, "what a device reset destroyed is not released again") {
  {
    const Gather gather(context);
    driver.check(driver.entry_point<cu::Device>("cuDevicePrimaryCtxReset_v2")(0), "reset the device");
    CHECK(Context::primary(driver) != context);
  }
  CHECK(std::ranges::count(spy.calls, "cuMemFree_v2") == 0);
  CHECK(std::ranges::count(spy.calls, "cuModuleUnload") == 0);
}

TEST_CASE_FIXTURE(Simulated, "bad weights never reach the device") {
  const Bundle bundle = Bundle::open(test::kFixture);
  auto codes = Gather::codes();
  codes[40] = std::byte{0xFF};
  const std::array<std::int64_t, 2> values = {0, 32};
  CHECK_REFUSED(BadWeights, "w[1, 8]", Bank::admit(context, bundle.find("gather"), values, {codes, Gather::scales()}));
  CHECK(std::ranges::count(spy.calls, "cuMemAlloc_v2") == 0);
  static_assert(!std::is_copy_constructible_v<Bank> && !std::is_constructible_v<Bank, Context, model::WeightGeometry>);
}

TEST_CASE_FIXTURE(Simulated, "device memory honours large alignments and its own bounds") {
  const std::vector<std::byte> bytes(100, std::byte{7});
  for (const std::uint64_t alignment : {512, 4096, 1 << 20}) {
    DeviceMemory memory(context, bytes.size(), alignment);
    CHECK(memory.buffer().address % alignment == 0);
    memory.upload(bytes);
    CHECK_REFUSED(InvalidArgument, "do not fit", memory.upload(bytes, 1));
  }
}

TEST_CASE_FIXTURE(Simulated, "a failed compile says why") {
  model::Manifest manifest = Bundle::open(test::kFixture).manifest();
  model::Code& code = manifest.kernels[0].code[0];
  manifest.kernels[0].code.pop_back();
  const std::string ptx = test::replaced(test::fixture_file(code.file), "add.u32", "frobnicate.u32");
  model::stamp(code, ptx);
  const Bundle bundle(manifest, {{code.file, ptx}});
  CHECK_REFUSED(Jit, "frobnicate", PreparedKernel(context, bundle, "gather"));

  cu::Result result = cu::kSuccess;
  spy.interfere = [&](std::string_view name) { return name == "cuModuleLoadDataEx" ? result : cu::kSuccess; };
  result = cu::kJitCompilerNotFound;
  CHECK_REFUSED(Jit, "libnvidia-ptxjitcompiler", Gather(context));
  result = cu::kUnsupportedPtxVersion;
  CHECK_REFUSED(DriverTooOld, "PTX 7.8 needs a driver for CUDA 11.8", Gather(context));
  result = cu::kOutOfMemory;
  CHECK_REFUSED(OutOfMemory, "sm_90/gather.ptx", Gather(context));
}

TEST_CASE("an unusable driver is reported as such") {
  Spy spy;
  CHECK_REFUSED(NoDriver, "not a working", Driver([](const char*) -> void* { return nullptr; }));
  spy.version = 11070;
  CHECK_REFUSED(DriverTooOld, "CUDA 11.8, but the installed one supports 11.7", Driver(Spy::resolve));
  spy.version = 11080;
  spy.missing_symbol = "cuMemFree_v2";
  CHECK_REFUSED(DriverTooOld, "lacks cuMemFree_v2", Driver(Spy::resolve));

  spy.missing_symbol = "cuStreamGetCtx_v2";
  {
    const Driver without_green(Spy::resolve);
    const Context primary = Context::primary(without_green);
    const ContextScope current(primary);
    CHECK(Context::of(without_green, nullptr) == primary);
  }

  spy.missing_symbol = "cuCtxGetId";
  const Driver old(Spy::resolve);
  Gather(Context::primary(old)).run(1);
  CHECK(spy.resources == 0);
  CHECK_REFUSED(NoDevice, "device 5", Context::primary(old, 5));

  cu::Result result = cu::kNoDevice;
  spy.interfere = [&](std::string_view name) { return name == "cuInit" ? result : cu::kSuccess; };
  CHECK_REFUSED(NoDevice, "CUDA_VISIBLE_DEVICES", Driver(Spy::resolve));
  result = cu::kNotInitialized;
  CHECK_REFUSED(Driver, "forked", Driver(Spy::resolve));
}

// cuGetProcAddress would give other signatures for other versions.
TEST_CASE("every version of the driver is asked for the same exported names") {
  Spy spy;
  static std::set<std::string> asked;
  const auto names_asked_of = [&](int version) {
    spy.version = version;
    const Driver driver([](const char* name) { return Spy::resolve(asked.emplace(name).first->c_str()); });
    return std::exchange(asked, {});
  };
  const std::set<std::string> names = names_asked_of(11080);
  CHECK(names_asked_of(14000) == names);
  CHECK(std::ranges::none_of(names, [](const std::string& name) { return name.starts_with("cuGetProcAddress"); }));
}

TEST_CASE("with each driver call failing in turn, the error is reported and nothing leaks") {
  Spy spy;
  const Driver driver(Spy::resolve);
  int failures = 0;
  for (int doomed = 0;; ++doomed) {
    int countdown = doomed;
    bool armed = true;
    // Calls that undo something have no one to report to, and are left alone.
    bool relaxed = false;
    spy.interfere = [&](std::string_view name) {
      if (name == "cuThreadExchangeStreamCaptureMode" && std::exchange(relaxed, false)) return cu::kSuccess;
      const bool undoes = name == "cuCtxPopCurrent_v2";
      if (armed && !undoes && countdown-- == 0) return 999;
      if (name == "cuThreadExchangeStreamCaptureMode") relaxed = true;
      return cu::kSuccess;
    };
    try {
      const Gather gather(Context::primary(driver));
      gather.run(8);
      const Gather::Words results = gather.results();
      armed = false;
      CHECK(results == Gather::expected(8, 4));
    } catch (const Error& error) {
      CHECK(error.status() == Status::Driver);
      CHECK_FALSE(error.is_bad_input());
      ++failures;
    }
    spy.interfere = nullptr;
    CHECK(spy.resources == 0);
    CHECK(current_context(driver) == nullptr);
    if (!armed) {
      CHECK(countdown >= 0);
      break;
    }
  }
  CHECK(failures > 50);
}

TEST_CASE("a driver that cannot encode tensor maps runs all other kernels") {
  Spy spy;
  spy.missing_symbol = "cuTensorMapEncodeTiled";
  const Driver driver{Spy::resolve};
  const Context context = Context::primary(driver);
  CHECK_REFUSED(DriverTooOld, "tensor map, which needs a driver for CUDA 12.0",
                PreparedKernel(context, Bundle::open(test::kWindowFixture), "window"));
  const Gather gather(context);
  gather.run(4);
  CHECK(gather.results() == Gather::expected(4, 90));
}

}  // namespace
}  // namespace ptxgen::runtime
