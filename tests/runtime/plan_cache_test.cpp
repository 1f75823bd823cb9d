#include <algorithm>
#include <future>
#include <map>
#include <numeric>

#include "simulated.hpp"

namespace ptxgen::test {
namespace {

/// Whether `launch` found its plan in the cache.
template <class Launch>
bool hits(Launch launch) {
  const ptxgen_counters before = counters();
  ok(launch());
  const ptxgen_counters after = counters();
  CHECK(after.plan_hits + after.plan_builds == before.plan_hits + before.plan_builds + 1);
  return after.plan_hits > before.plan_hits;
}

struct Gathering : OnSimulator {
  bool hit(std::int64_t m) const {
    const bool found = hits([&] { return call.launch(gather, m); });
    CHECK(call.take_results() == call.expected(m));
    return found;
  }

  GatherHandles gather{stream};
  GatherCall call{stream};
};

std::map<std::string, std::uint64_t> launches_by_route() {
  std::map<std::string, std::uint64_t> launches;
  for (std::size_t i = 0; i < counters().route_count; ++i) {
    ptxgen_route_counter counter = {sizeof counter};
    ok(ptxgen_counters_route(i, &counter));
    CHECK(launches.emplace(counter.route, counter.launches).second);
  }
  return launches;
}

TEST_CASE_FIXTURE(Gathering, "a plan is keyed by its context and its kernel, but by no address or stream") {
  CHECK_FALSE(hit(32));
  CHECK(hit(32));

  ptxgen_stream second = nullptr;
  cuda("cuStreamCreate", &second, 0U);
  const GatherCall moved(second);
  GatherHandles twin(stream);
  CHECK_FALSE(hits([&] { return call.launch(twin, 32); }));
  twin.kernel = gather.kernel;
  CHECK(hits([&] { return moved.launch(twin, 32); }));
  CHECK(moved.take_results() == moved.expected(32));

  // This card has 7 SMs, so its plan passes 7 to the kernel, and not 16.
  sim::configure_device(90, 7);
  const Gpu small;
  const GatherCall small_call(small.stream);
  GatherHandles there(small.stream);
  there.kernel = gather.kernel;
  CHECK_FALSE(hits([&] { return small_call.launch(there, 32); }));
  CHECK(small_call.take_results()[0] == call.expected(32)[0] - 16 + 7);
  CHECK(hits([&] { return call.launch(gather, 32); }));
  gather.close();
}

TEST_CASE_FIXTURE(Gathering, "one kernel serves two devices, and its cached plans any thread under any context") {
  const Gpu second(1);
  const GatherCall second_call(second.stream);
  GatherHandles there(second.stream);
  there.kernel = gather.kernel;
  const auto hits_on_both = [&] {
    return hits([&] { return call.launch(gather, 4); }) + hits([&] { return second_call.launch(there, 4); });
  };
  const auto check_results = [&] {
    CHECK(call.take_results() == call.expected(4));
    CHECK(second_call.take_results() == call.expected(4));
  };
  CHECK(hits_on_both() == 0);
  check_results();
  CHECK(hits_on_both() == 2);
  check_results();
  CHECK(std::async(std::launch::async, hits_on_both).get() == 2);
  check_results();
  gather.close();
}

TEST_CASE_FIXTURE(Gathering, "evicting a plan calls no driver, so a capture that used it stays valid") {
  Graph graph(stream, [&] {
    ok(call.launch(gather, 4));
    calls.clear();
    ptxgen_plan_cache_set_limit(0);
    CHECK(counters().plan_evictions == 1);
    CHECK(calls.empty());
  });
  graph.replay();
  CHECK(call.take_results() == call.expected(4));
  graph.destroy();
}

TEST_CASE_FIXTURE(OnSimulator, "a kernel that takes the place of a closed one does not inherit its plans") {
  const GatherCall call(stream);
  for (int i = 0; i < 8; ++i) CHECK_FALSE(hits([&] { return call.launch(GatherHandles(stream), 4); }));
}

TEST_CASE_FIXTURE(OnSimulator, "a plan is keyed by each size and each stride") {
  const Handles transpose(PTXGEN_TEST_BUNDLE, "transpose");
  std::vector<float> input(64);
  std::iota(input.begin(), input.end(), 0.0F);
  const std::array operands = {allocate(4 * input.size()), allocate(4 * 16)};
  upload(operands[0], input, stream);

  const auto hit = [&](const std::array<std::int64_t, 4>& values) {
    const ptxgen_launch launch = {sizeof launch, operands.data(), operands.size(), values.data(), values.size()};
    const bool found = hits([&] { return ptxgen_kernel_launch(transpose.kernel, &launch, stream); });
    const auto [rows, columns, row_stride, column_stride] = values;
    const std::vector<float> output = download<float>(operands[1], stream);
    for (std::int64_t i = 0; i < rows * columns; ++i) {
      CHECK(output[i] == input[i % rows * row_stride + i / rows * column_stride]);
    }
    return found;
  };
  const std::array<std::int64_t, 4> base = {2, 3, 8, 1};
  CHECK_FALSE(hit(base));
  for (std::size_t field = 0; field < base.size(); ++field) {
    CAPTURE(field);
    auto changed = base;
    ++changed[field];
    CHECK_FALSE(hit(changed));
    CHECK(hit(changed));
    CHECK(hit(base));
  }
  CHECK_FALSE(hit({3, 2, 8, 1}));
  CHECK_FALSE(hit({2, 3, 1, 8}));
}

TEST_CASE_FIXTURE(Gathering, "the cache keeps to its limit, and the least recently used plan goes first") {
  for (const int m : {5, 6, 7}) CHECK_FALSE(hit(m));
  const std::uint64_t three_plans = counters().cached_bytes;
  ptxgen_plan_cache_set_limit(three_plans);
  CHECK(hit(5));
  CHECK_FALSE(hit(8));
  CHECK(counters().plan_evictions == 1);
  for (const int m : {7, 5, 8}) CHECK(hit(m));
  CHECK_FALSE(hit(6));
  CHECK(counters().cached_plans == 3);
  CHECK(counters().cached_bytes <= three_plans);

  ptxgen_plan_cache_set_limit(three_plans / 3);
  CHECK(counters().cached_plans == 1);
  CHECK(hit(6));

  for (const std::uint64_t too_small : {1, 0}) {
    ptxgen_plan_cache_set_limit(too_small);
    CHECK_FALSE(hit(6));
    CHECK_FALSE(hit(6));
    CHECK(counters().cached_bytes == 0);
  }
}

TEST_CASE_FIXTURE(Gathering, "the counters tell what happened, and a reset leaves the cache alone") {
  for (const int m : {1, 1, 8}) hit(m);
  Graph graph(stream, [&] { ok(call.launch(gather, 1)); });
  graph.replay();
  graph.destroy();
  check_error(PTXGEN_INVALID_ARGUMENT, "m = 33 is out of range", call.launch(gather, 33));

  const ptxgen_counters before = counters();
  CHECK(before.plan_builds == 2);
  CHECK(before.plan_build_nanoseconds > 0);
  CHECK(before.plan_hits == 2);
  CHECK(before.launches == 4);
  CHECK(before.captures == 1);
  CHECK(before.cached_plans == 2);
  CHECK(launches_by_route().at("direct") == 3);
  CHECK(launches_by_route().at("staged") == 1);
  ptxgen_route_counter beyond = {sizeof beyond};
  CHECK(ptxgen_counters_route(before.route_count, &beyond) == PTXGEN_INVALID_ARGUMENT);

  ptxgen_counters_reset();
  const ptxgen_counters after = counters();
  CHECK((after.plan_builds | after.plan_build_nanoseconds | after.plan_hits | after.launches | after.captures) == 0);
  CHECK(after.cached_bytes == before.cached_bytes);
  CHECK(launches_by_route().at("direct") == 0);
  CHECK(call.take_results() == call.expected(1));
  CHECK(hit(8));
}

// CTest runs it on its own, with PTXGEN_PLAN_CACHE=0. `hit` holds it to the same bits as the other tests.
TEST_CASE_FIXTURE(Gathering, "the environment turns the cache off" * doctest::skip()) {
  for (const int m : {4, 4, 8, 8}) CHECK_FALSE(hit(m));
  CHECK(counters().cached_plans == 0);
}

}  // namespace
}  // namespace ptxgen::test
