// Launches as an engine makes them: many, and from many threads. CI also runs this under ThreadSanitizer.
#include <future>
#include <latch>

#include <doctest/doctest.h>

#include "caller.hpp"
#include "opaque_driver.hpp"

namespace ptxgen::test {
namespace {

TEST_CASE("a cached launch allocates nothing") {
  const Gpu gpu;
  const GatherHandles gather(gpu.stream);
  const GatherCall call(gpu.stream);
  const GatherCall moved(gpu.stream);
  const auto allocations_of = [&](const GatherCall& launched, std::int64_t m) {
    const std::size_t before = allocation_count();
    ok(launched.launch(gather, m));
    return allocation_count() - before;
  };
  ptxgen_plan_cache_set_limit(1 << 20);
  for (const int m : {4, 8}) CHECK(allocations_of(call, m) > 0);
  for (const int m : {4, 8, 4}) {
    CHECK(allocations_of(call, m) == 0);
    CHECK(allocations_of(moved, m) == 0);
  }
}

TEST_CASE("nor does one with a scalar and a tensor map") {
  const Gpu gpu;
  const WindowCall call(gpu.stream);
  ok(call.launch(call.request(1)));
  const std::size_t before = allocation_count();
  ok(call.launch(call.request(2)));
  const std::size_t after = allocation_count();
  CHECK(after == before);
}

TEST_CASE("sixteen threads launch, capture and evict at once, in two contexts") {
  constexpr std::uint32_t kThreads = 16;
  constexpr std::uint32_t kLaunches = 200;
  constexpr std::uint64_t kAFewPlans = 8 << 10;
  const std::array<Gpu, 2> gpus;

  // The contexts share a kernel, which the threads race to load.
  const GatherHandles shared;
  std::array<GatherHandles, 2> in_context;
  std::vector<GatherCall> calls;
  calls.reserve(kThreads);
  for (std::uint32_t i = 0; i < kThreads; ++i) {
    cuda("cuCtxSetCurrent", gpus[i % 2].context);
    ptxgen_stream stream = nullptr;
    cuda("cuStreamCreate", &stream, /* non-blocking */ 1U);
    calls.emplace_back(stream);
    if (i >= in_context.size()) continue;
    in_context[i].kernel = shared.kernel;
    ok(ptxgen_weights_admit(shared.kernel, &GatherHandles::kWeights, stream, &in_context[i].bank));
  }
  ptxgen_plan_cache_set_limit(kAFewPlans);
  ptxgen_counters_reset();

  std::latch start(kThreads);
  const auto work = [&](std::uint32_t thread) {
    const GatherCall& call = calls[thread];
    start.arrive_and_wait();
    // No context is current yet. The results are read only afterwards, since reading orders the threads.
    for (std::uint32_t i = 1; i < kLaunches - 1; ++i) {
      ok(call.launch(in_context[thread % 2], 1 + (i / 2 + thread) % 16));
      ptxgen_counters counters = {sizeof counters};
      if (i % 16 == thread) ok(ptxgen_counters_read(&counters));
      if (i % 64 == thread) ptxgen_plan_cache_set_limit(kAFewPlans / (1 + thread % 2));
    }
    ok(call.launch(GatherHandles(call.stream), 16));

    cuda("cuCtxSetCurrent", gpus[thread % 2].context);
    CHECK(call.take_results() == call.expected(16));
    GatherHandles own(call.stream);
    constexpr int kRelaxedMode = 2;  // which lets the other threads carry on
    Graph graph(call.stream, [&] { ok(call.launch(own, 1 + thread)); }, kRelaxedMode);
    own.close();
    graph.replay();
    CHECK(call.take_results() == call.expected(1 + thread));
    graph.destroy();
    ptxgen_collect();
  };
  std::vector<std::future<void>> threads;
  threads.reserve(kThreads);
  for (std::uint32_t i = 0; i < kThreads; ++i) threads.push_back(std::async(std::launch::async, work, i));
  for (std::future<void>& thread : threads) thread.get();

  ptxgen_counters counters = {sizeof counters};
  ok(ptxgen_counters_read(&counters));
  CHECK(counters.launches == kThreads * kLaunches);
  CHECK(counters.plan_hits + counters.plan_builds == counters.launches);
  CHECK(counters.captures == kThreads);
  CHECK(counters.plan_hits > 0);
  CHECK(counters.plan_evictions > 0);
  CHECK(counters.cached_bytes <= kAFewPlans);
}

}  // namespace
}  // namespace ptxgen::test
