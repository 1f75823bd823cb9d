// What the simulator cannot show: the real JIT, and launches inside CUDA graphs.
#include "gather.hpp"
#include "tests/skip.hpp"

namespace ptxgen::runtime {
namespace {

using test::Gather;

Context gpu_or_skip() {
  try {
    return Context::primary(Driver::system());
  } catch (const Error& error) {
    if (error.status() != Status::NoDriver && error.status() != Status::NoDevice) throw;
    test::skip_program(error.what());
  }
}

template <class... Parameters>
void call(const char* name, Parameters... parameters) {
  Driver::system().check(Driver::system().entry_point<Parameters...>(name)(parameters...), name);
}

TEST_CASE("the frozen bundle runs on the GPU") {
  const Gather gather(gpu_or_skip(), "sm_75");
  gather.run(4);
  CHECK(gather.results() == Gather::expected(4, 75));
}

TEST_CASE("the JIT's log is in the error") {
  const Context context = gpu_or_skip();
  const std::string ptx = test::replaced(test::fixture_file("sm_75/gather.ptx"), "add.u32", "frobnicate.u32");
  CHECK_REFUSED(Jit, "frobnicate", Module(context, {"sm_75", "broken.ptx", 63}, ptx));
}

TEST_CASE("a chain of launches is captured, survives refused calls, and replays") {
  constexpr unsigned kNonBlocking = 1;
  constexpr int kGlobalCapture = 0;
  constexpr std::uint32_t kLinks = 51;
  const Context context = gpu_or_skip();
  const ContextScope scope(context);
  Gather gather(context);
  cu::Stream& stream = gather.launch.stream;
  call("cuStreamCreate", &stream, kNonBlocking);

  call("cuStreamBeginCapture_v2", stream, kGlobalCapture);
  for (std::uint32_t link = 0; link < kLinks; ++link) {
    gather.run(4);
    std::swap(gather.operands[Gather::X], gather.operands[Gather::Y]);
  }
  const std::array<std::int64_t, 2> values = {0, Gather::kColumns};
  CHECK_REFUSED(Capturing, "admit them first",
                Bank::admit(context, gather.kernel.kernel(), values, {Gather::codes(), Gather::scales()}, stream));
  void* graph = nullptr;
  call("cuStreamEndCapture", stream, &graph);
  void* executable = nullptr;
  call("cuGraphInstantiateWithFlags", &executable, graph, std::uint64_t{0});
  CHECK(gather.results() == Gather::expected(0, 0));

  call("cuGraphLaunch", executable, stream);
  const std::uint32_t extra = gather.kernel.code().target == "sm_90" ? 90 : 75;
  const Gather::Words results = gather.results();
  for (std::uint32_t i = 0; i < 4; ++i) CHECK(results[i] == 1000 + i + kLinks * (2 * i + Gather::kScale + extra));
  call("cuGraphExecDestroy", executable);
  call("cuGraphDestroy", graph);
  call("cuStreamDestroy_v2", stream);
}

}  // namespace
}  // namespace ptxgen::runtime
