// Checks of green contexts and default streams, which are run both in the simulator and on a GPU.
#pragma once

#include <doctest/doctest.h>

#include "caller.hpp"
#include "runtime/cuda_api.hpp"

namespace ptxgen::test {

/// The primary context, made current, and a green context with a few of its multiprocessors.
struct Partition {
  Partition() {
    constexpr unsigned kDefaultStream = 1, kNonBlocking = 1, kLeastSms = 8;
    cuda("cuInit", 0U);
    cuda("cuDevicePrimaryCtxRetain", &primary, 0);
    cuda("cuCtxPushCurrent_v2", primary);
    runtime::cu::Resource whole{}, part{};
    unsigned parts = 1;
    void* description = nullptr;
    cuda("cuDeviceGetDevResource", 0, &whole, runtime::cu::kResourceSm);
    cuda("cuDevSmResourceSplitByCount", &part, &parts, &whole, nullptr, 0U, kLeastSms);
    cuda("cuDevResourceGenerateDesc", &description, &part, 1U);
    cuda("cuGreenCtxCreate", &green, description, 0, kDefaultStream);
    cuda("cuGreenCtxStreamCreate", &stream, green, kNonBlocking, 0);
    sm_count = part.sm_count;
  }

  void destroy() {
    cuda("cuStreamDestroy_v2", stream);
    cuda("cuGreenCtxDestroy", green);
    cuda("cuCtxPopCurrent_v2", &primary);
    cuda("cuDevicePrimaryCtxRelease_v2", 0);
  }

  void* primary = nullptr;
  void* green = nullptr;
  ptxgen_stream stream = nullptr;
  std::uint32_t sm_count = 0;
};

/// At 32 rows, the frozen kernel adds the lesser of 16 and the number of multiprocessors that it was planned for.
inline void check_green_context() {
  constexpr std::uint32_t kRows = 32;
  Partition partition;
  REQUIRE(partition.sm_count < kRows / 2);
  const GatherCall in_whole(nullptr), in_part(partition.stream);
  GatherCall::Words expected = in_part.expected(kRows);
  for (std::uint32_t& word : expected) word -= kRows / 2 - partition.sm_count;

  for (ptxgen_stream admitting : {partition.stream, ptxgen_stream{}}) {
    INFO("weights of the ", std::string(admitting ? "green" : "primary"), " context");
    const GatherHandles gather(admitting);
    ok(in_part.launch(gather, kRows));
    CHECK(in_part.take_results() == expected);
    ok(in_whole.launch(gather, kRows));
    CHECK(in_whole.take_results() == in_whole.expected(kRows));

    Graph graph(partition.stream, [&] { ok(in_part.launch(gather, kRows)); });
    graph.replay();
    CHECK(in_part.take_results() == expected);
    graph.destroy();

    const Gpu other;
    CHECK(GatherCall(other.stream).launch(gather, kRows) == PTXGEN_WRONG_CONTEXT);
  }
  ptxgen_collect();
  partition.destroy();
}

/// A context must be current.
inline void check_per_thread_stream() {
  const auto per_thread = reinterpret_cast<ptxgen_stream>(2);
  const GatherHandles gather(per_thread);
  const GatherCall call(per_thread);
  GatherCall on_null = call;
  on_null.stream = nullptr;
  Graph graph(per_thread, [&] {
    CHECK(on_null.launch(gather, 8) == PTXGEN_CAPTURING);
    ok(call.launch(gather, 8));
  });
  CHECK(call.take_results() == call.expected(0));
  graph.replay();
  CHECK(call.take_results() == call.expected(8));
  graph.destroy();
}

}  // namespace ptxgen::test
