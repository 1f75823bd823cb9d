// The C API on a real driver: graphs, contexts and kinds of memory. PTXGEN_REPLAYS shortens it for compute-sanitizer.
#include <algorithm>
#include <cstdlib>
#include <deque>
#include <future>
#include <memory>
#include <random>
#include <set>

#include <doctest/doctest.h>

#include "caller.hpp"
#include "child.hpp"
#include "routed.hpp"

namespace ptxgen::test {
namespace {

struct GpuOrSkip {
  GpuOrSkip() { skip_without_gpu(); }
};
struct OnGpu : GpuOrSkip, Gpu {};

using Bytes = std::vector<std::uint8_t>;
using Bf16s = std::vector<std::uint16_t>;

std::uint64_t operand_bytes(const Handles& linear, std::size_t index) {
  std::uint64_t bytes = 0;
  ok(ptxgen_kernel_operand_bytes(linear.kernel, index, nullptr, 0, &bytes));
  return bytes;
}

/// Square linears, each of which reads what the one before it wrote, and overwrites what that one read.
class Chain {
 public:
  static constexpr std::size_t kLinks = 12;

  explicit Chain(ptxgen_stream stream) : stream_(stream) {
    // The scales keep each link's gain near one.
    add("fp8", 124, [](Bytes& codes) {
      for (std::uint8_t& code : codes) code &= 0xB7;
    });
    add("fp4", 121, [](Bytes&) {});
    add("q4_k", 0, [](Bytes& blocks) {
      constexpr std::array<std::uint8_t, 4> kScaleAndMinimum = {0x00, 0x08, 0x00, 0x14};
      for (std::size_t at = 0; at < blocks.size(); at += 144) std::ranges::copy(kScaleAndMinimum, &blocks[at]);
    });
    for (ptxgen_device_buffer& buffer : buffers_) buffer = allocate(operand_bytes(linears_[0], 0));
  }

  Bf16s random_input() {
    Bf16s values(buffers_[0].bytes / 2);
    for (std::uint16_t& value : values) value = 0x3F00 | (random_() & 0x80FF);
    return values;
  }

  void set_input(const Bf16s& values) const { upload(buffers_[0], values, stream_); }
  Bf16s output() const { return download<std::uint16_t>(buffers_[kLinks % 2], stream_); }
  void close() { linears_.clear(); }

  void launch(std::size_t link) const {
    const Handles& linear = linears_[link % linears_.size()];
    ptxgen_kernel_info info = {sizeof info};
    ok(ptxgen_kernel_describe(linear.kernel, &info));
    std::vector<ptxgen_device_buffer> operands(info.operand_count);
    operands.front() = buffers_[link % 2];
    operands.back() = buffers_[(link + 1) % 2];
    const ptxgen_launch launch = {sizeof launch, operands.data(), operands.size(), nullptr, 0, linear.bank, workspace_};
    ok(ptxgen_kernel_launch(linear.kernel, &launch, stream_));
  }

 private:
  /// `scale` is 0 for a format without a plane of them.
  void add(const char* name, std::uint8_t scale, void (*tame)(Bytes&)) {
    Handles& linear = linears_.emplace_back(PTXGEN_TEST_BUNDLE, name);
    Bytes codes(operand_bytes(linear, 1));
    std::ranges::generate(codes, std::ref(random_));
    tame(codes);
    const Bytes scales(scale ? operand_bytes(linear, 2) : 0, scale);
    const std::array<ptxgen_host_buffer, 4> planes = {
        {{}, {codes.data(), codes.size()}, {scales.data(), scales.size()}}};
    const ptxgen_weights weights = {sizeof weights, planes.data(), scale ? 4U : 3U};
    ok(ptxgen_weights_admit(linear.kernel, &weights, stream_, &linear.bank));
    ok(ptxgen_bundle_prepare(linear.bundle, stream_));
  }

  ptxgen_stream stream_;
  std::mt19937 random_;
  std::deque<Handles> linears_;
  std::array<ptxgen_device_buffer, 2> buffers_{};
  ptxgen_device_buffer workspace_ = allocate(1 << 20);
};

std::size_t programmatic_edges(const Graph& graph) {
  struct EdgeData {
    std::uint8_t from_port, to_port, type;
    std::array<std::uint8_t, 5> reserved;
  };
  constexpr std::uint8_t kProgrammatic = 1;
  std::size_t count = 0;
  cuda("cuGraphGetEdges_v2", graph.handle(), nullptr, nullptr, nullptr, &count);
  std::vector<void*> from(count);
  std::vector<void*> to(count);
  std::vector<EdgeData> edges(count);
  cuda("cuGraphGetEdges_v2", graph.handle(), from.data(), to.data(), edges.data(), &count);
  return std::ranges::count(edges, kProgrammatic, &EdgeData::type);
}

TEST_CASE_FIXTURE(OnGpu,
                  "replays of a chain of dependent launches give the eager bits, also with every handle closed") {
  const char* const setting = std::getenv("PTXGEN_REPLAYS");
  const std::size_t replays = setting ? std::stoul(setting) : 10'000;
  Chain chain(stream);

  // The reference waits after each link, so no two of its kernels overlap.
  std::vector<Bf16s> inputs(std::clamp<std::size_t>(replays, 2, 7));
  std::vector<Bf16s> eager;
  for (Bf16s& input : inputs) {
    chain.set_input(input = chain.random_input());
    for (std::size_t link = 0; link < Chain::kLinks; ++link) {
      chain.launch(link);
      cuda("cuStreamSynchronize", stream);
    }
    eager.push_back(chain.output());
    REQUIRE(std::ranges::none_of(eager.back(), [](unsigned bits) { return (bits & 0x7F80) == 0x7F80; }));
  }
  REQUIRE(std::set(eager.begin(), eager.end()).size() == inputs.size());

  Graph graph(stream, [&] {
    for (std::size_t link = 0; link < Chain::kLinks; ++link) chain.launch(link);
  });
  if (device_attribute(/* the capability's major */ 75) == 9 && driver_entry("cuGraphGetEdges_v2")) {
    CHECK(programmatic_edges(graph) >= Chain::kLinks - 1);
  } else {
    MESSAGE("dependent launch is NOT checked: that takes compute capability 9.0 and a driver for CUDA 12.3");
  }
  const auto wrong_replays = [&] {
    std::size_t wrong = 0;
    for (std::size_t replay = 0; replay < replays; ++replay) {
      chain.set_input(inputs[replay % inputs.size()]);
      graph.replay();
      wrong += chain.output() != eager[replay % inputs.size()];
    }
    return wrong;
  };
  CHECK(wrong_replays() == 0);

  chain.close();
  graph.keep_only_executable();
  ptxgen_collect();
  // Other weights would now take the place of any that had been freed.
  for (int i = 0; i < 8; ++i) upload(allocate(1 << 19), Bytes(1 << 19, 0x11), stream);
  CHECK(wrong_replays() == 0);
  graph.destroy();
}

TEST_CASE_FIXTURE(OnGpu, "one graph serves any routing") { check_one_graph_serves_any_routing(stream); }

TEST_CASE_FIXTURE(OnGpu, "closing other handles during a capture leaves it valid") {
  const GatherHandles gather(stream);
  GatherHandles closed_here(stream);
  GatherHandles closed_elsewhere(stream);
  const GatherCall call(stream);
  Graph graph(stream, [&] {
    ok(call.launch(gather, 4));
    closed_here.close();
    std::async(std::launch::async, [&] { closed_elsewhere.close(); }).get();
    ok(call.launch(gather, 8));
  });
  graph.replay();
  CHECK(call.take_results() == call.expected(8));
  graph.destroy();
}

TEST_CASE_FIXTURE(OnGpu, "a kernel works from a fresh thread and in two contexts") {
  const GatherCall call(stream);
  const Gpu other;
  const GatherCall other_call(other.stream);
  const GatherHandles gather(stream);
  std::async(std::launch::async, [&] { ok(call.launch(gather, 4)); }).get();
  CHECK(call.take_results() == call.expected(4));

  CHECK(other_call.launch(gather, 4) == PTXGEN_WRONG_CONTEXT);
  GatherHandles there(other.stream);
  there.kernel = gather.kernel;
  ok(other_call.launch(there, 8));
  ok(call.launch(gather, 3));
  CHECK(other_call.take_results() == other_call.expected(8));
  CHECK(call.take_results() == call.expected(3));
}

TEST_CASE_FIXTURE(OnGpu, "a forked child is told why it cannot launch") {
  const GatherHandles gather(stream);
  const GatherCall call(stream);
  ok(call.launch(gather, 4));
  CHECK(forked_child_is_told_why(call, gather, 4));
  CHECK(call.take_results() == call.expected(4));
}

TEST_CASE_FIXTURE(OnGpu, "a host pointer is refused, unless the device can reach pageable memory") {
  constexpr int kPageableMemoryAccess = 88;
  const bool reachable = device_attribute(kPageableMemoryAccess) != 0;
  const GatherHandles gather(stream);
  const GatherCall::Words pageable(GatherCall::kMaxRows, GatherCall::kInput);
  GatherCall call(stream);
  call.x.address = reinterpret_cast<std::uint64_t>(pageable.data());
  CHECK(call.launch(gather, 4) == (reachable ? PTXGEN_OK : PTXGEN_WRONG_CONTEXT));
  CHECK(call.take_results() == call.expected(reachable ? 4 : 0));
}

TEST_CASE_FIXTURE(OnGpu, "any memory that the device can reach is accepted") {
  constexpr unsigned kAttachGlobal = 1;
  const GatherHandles gather(stream);
  GatherCall call(stream);
  const auto fill_and_launch = [&] {
    cuda("cuMemsetD32Async", call.x.address, GatherCall::kInput, std::size_t{GatherCall::kMaxRows}, stream);
    ok(call.launch(gather, 4));
  };
  const auto launch_in_pool = [&] {
    cuda("cuMemAllocAsync", &call.x.address, call.x.bytes, stream);
    fill_and_launch();
    cuda("cuMemFreeAsync", call.x.address, stream);
  };

  SUBCASE("pinned") {
    cuda("cuMemAllocHost_v2", &call.x.address, call.x.bytes);
    std::fill_n(reinterpret_cast<std::uint32_t*>(call.x.address), GatherCall::kMaxRows, GatherCall::kInput);
    ok(call.launch(gather, 4));
  }
  SUBCASE("managed") {
    cuda("cuMemAllocManaged", &call.x.address, call.x.bytes, kAttachGlobal);
    fill_and_launch();
  }
  SUBCASE("from a pool") { launch_in_pool(); }
  SUBCASE("allocated inside the capture") {
    Graph graph(stream, launch_in_pool);
    graph.replay();
    cuda("cuStreamSynchronize", stream);
    graph.destroy();
  }
  CHECK(call.take_results() == call.expected(4));
}

TEST_CASE_FIXTURE(OnGpu, "collecting after a graph's context was destroyed harms no other") {
  const GatherHandles survivor(stream);
  const GatherCall call(stream);
  {
    const Gpu doomed;
    GatherHandles gather(doomed.stream);
    const GatherCall doomed_call(doomed.stream);
    Graph graph(doomed.stream, [&] { ok(doomed_call.launch(gather, 8)); });
    gather.close();
    SUBCASE("after the graph") { graph.destroy(); }
    SUBCASE("with the graph") { graph.keep_only_executable(); }
  }
  // This one may get the addresses that the last one had.
  const Gpu successor;
  const GatherHandles newcomer(successor.stream);
  const GatherCall new_call(successor.stream);
  ptxgen_collect();
  ok(new_call.launch(newcomer, 8));
  CHECK(new_call.take_results() == new_call.expected(8));
  cuda("cuCtxPushCurrent_v2", context);
  ok(call.launch(survivor, 8));
  CHECK(call.take_results() == call.expected(8));
  void* popped = nullptr;
  cuda("cuCtxPopCurrent_v2", &popped);
}

/// Older than all of the runtime's and the driver's statics, so it is destroyed after them.
std::unique_ptr<GatherHandles> closed_at_exit;

// The program's exit status is the proof.
TEST_CASE_FIXTURE(GpuOrSkip, "the process exits with live handles and a live graph") {
  static const Gpu* const gpu = new Gpu;
  static const GatherHandles* const never_closed = new GatherHandles(gpu->stream);
  closed_at_exit = std::make_unique<GatherHandles>(gpu->stream);
  const GatherCall call(gpu->stream);
  const Graph graph(gpu->stream, [&] {
    ok(call.launch(*never_closed, 4));
    ok(call.launch(*closed_at_exit, 8));
  });
  graph.replay();
  CHECK(call.take_results() == call.expected(8));
  graph.replay();
}

}  // namespace
}  // namespace ptxgen::test
