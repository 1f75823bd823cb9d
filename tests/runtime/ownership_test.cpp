// Who holds modules and banks, and for how long, and which memory a launch accepts.
#include <cstddef>
#include <map>
#include <set>

#include "simulated.hpp"

namespace ptxgen::test {
namespace {

/// A caller's allocator, which checks that it gets back exactly what it gave, in the same context.
struct Pool {
  Pool() {
    allocator.allocate = [](void* user, std::uint64_t bytes, std::uint64_t) -> std::uint64_t {
      Pool& pool = *static_cast<Pool*>(user);
      if (pool.blocks.size() == pool.capacity) return 0;
      cuda("cuCtxGetCurrent", &pool.context);
      return pool.blocks.emplace(allocate(bytes).address, bytes).first->first;
    };
    allocator.release = [](void* user, std::uint64_t address, std::uint64_t bytes) {
      Pool& pool = *static_cast<Pool*>(user);
      void* current = nullptr;
      cuda("cuCtxGetCurrent", &current);
      CHECK(current == pool.context);
      CHECK(pool.blocks[address] == bytes);
      pool.blocks.erase(address);
      cuda("cuMemFree_v2", address);
    };
    weights.allocator = &allocator;
  }

  ptxgen_allocator allocator = {sizeof allocator, this};
  ptxgen_weights weights = GatherHandles::kWeights;
  std::size_t capacity = 2;
  std::map<std::uint64_t, std::uint64_t> blocks;
  void* context = nullptr;
};

TEST_CASE_FIXTURE(OnSimulator, "modules and banks live until the last graph that uses them is gone") {
  const GatherCall call(stream);
  const sim::LiveObjects before = sim::live_objects();
  GatherHandles gather(stream);
  Graph first(stream, [&] { ok(call.launch(gather, 4)); });
  Graph second(stream, [&] { ok(call.launch(gather, 8)); });
  CHECK(call.take_results() == call.expected(0));
  gather.close();

  first.replay();
  CHECK(call.take_results() == call.expected(4));
  first.destroy();
  second.keep_only_executable();
  ptxgen_collect();
  second.replay();
  CHECK(call.take_results() == call.expected(8));

  second.destroy();
  SUBCASE("collecting frees them") { ptxgen_collect(); }
  SUBCASE("so does using other handles") { GatherHandles(stream).close(); }
  CHECK(sim::live_objects() == before);
}

TEST_CASE_FIXTURE(OnSimulator, "handles outlive the graphs that used them") {
  const GatherCall call(stream);
  const GatherHandles gather(stream);
  Graph(stream, [&] { ok(call.launch(gather, 4)); }).destroy();
  ptxgen_collect();
  ok(call.launch(gather, 8));
  CHECK(call.take_results() == call.expected(8));
}

TEST_CASE_FIXTURE(OnSimulator, "refusals, and work on other handles, leave a capture valid") {
  const GatherCall call(stream);
  const GatherHandles gather(stream);
  GatherHandles unprepared;
  GatherHandles unrelated(stream);
  Graph graph(stream, [&] {
    ok(call.launch(gather, 4));
    check_error(PTXGEN_CAPTURING, "admit them first",
                ptxgen_weights_admit(gather.kernel, &GatherHandles::kWeights, stream, &unprepared.bank));
    check_error(PTXGEN_CAPTURING, "prepare", ptxgen_kernel_prepare(unprepared.kernel, stream));
    check_error(PTXGEN_CAPTURING, "prepare", ptxgen_bundle_prepare(unprepared.bundle, stream));
    check_error(PTXGEN_CAPTURING, "prepare", call.launch(unprepared, 4));
    check_error(PTXGEN_INVALID_ARGUMENT, "out of range", call.launch(gather, 33));
    unrelated.close();
    ptxgen_collect();
    ok(ptxgen_kernel_prepare(gather.kernel, stream));
    ok(call.launch(gather, 8));
  });
  graph.replay();
  CHECK(call.take_results() == call.expected(8));
  graph.destroy();
}

TEST_CASE_FIXTURE(OnSimulator, "a bank can live in the caller's allocator") {
  const GatherCall call(stream);
  const Gpu elsewhere;
  Pool pool;
  GatherHandles gather;
  const auto admit = [&] { return ptxgen_weights_admit(gather.kernel, &pool.weights, stream, &gather.bank); };

  SUBCASE("for as long as a graph needs it") {
    const std::size_t allocations = sim::live_objects().allocations;
    ok(admit());
    pool.allocator = {};
    CHECK(pool.context == context);
    CHECK(sim::live_objects().allocations == allocations + pool.blocks.size());
    ok(ptxgen_kernel_prepare(gather.kernel, stream));
    Graph graph(stream, [&] { ok(call.launch(gather, 4)); });
    gather.close();
    CHECK_FALSE(pool.blocks.empty());
    graph.replay();
    CHECK(call.take_results() == call.expected(4));
    graph.destroy();
    ptxgen_collect();
  }
  SUBCASE("unless it runs out") {
    pool.capacity = 1;
    check_error(PTXGEN_OUT_OF_MEMORY, "allocator", admit());
  }
  SUBCASE("unless it lacks a function") {
    pool.allocator.release = nullptr;
    check_error(PTXGEN_INVALID_ARGUMENT, "release", admit());
  }
  SUBCASE("but a struct from before that field has none") {
    pool.weights.struct_size = offsetof(ptxgen_weights, allocator);
    ok(admit());
    ok(call.launch(gather, 4));
    CHECK(call.take_results() == call.expected(4));
  }
  CHECK(pool.blocks.empty());
}

TEST_CASE_FIXTURE(OnSimulator, "a bank's fingerprint is that of its weights, and depends on each byte") {
  const GatherHandles gather(stream);
  auto codes = GatherHandles::kCodes;
  std::uint8_t scale = GatherHandles::kScale;
  const auto fingerprint = [&] {
    const std::array<ptxgen_host_buffer, 4> planes = {{{}, {codes.data(), codes.size()}, {&scale, 1}, {}}};
    ptxgen_weights weights = GatherHandles::kWeights;
    weights.operands = planes.data();
    std::uint64_t value = 0;
    ok(ptxgen_weights_fingerprint(gather.kernel, &weights, &value));
    return value;
  };
  ptxgen_bank_info info = {sizeof info};
  ok(ptxgen_bank_describe(gather.bank, &info));
  CHECK(std::string(info.geometry).starts_with("block_fp8 [2, 32]"));
  CHECK(info.bytes == codes.size() + 1);
  CHECK(info.fingerprint == fingerprint());

  std::set seen = {info.fingerprint};
  for (std::uint8_t& code : codes) {
    code ^= 1;
    CHECK(seen.insert(fingerprint()).second);
    code ^= 1;
  }
  ++scale;
  CHECK(seen.insert(fingerprint()).second);
}

TEST_CASE_FIXTURE(OnSimulator, "memory that the device cannot reach is refused, also with a cached plan") {
  const GatherHandles gather(stream);
  const GatherCall call(stream);
  ok(call.launch(gather, 8));
  CHECK(call.take_results() == call.expected(8));

  const Gpu other_device(1);
  // Unlike a driver, the simulator may put two devices' memory in one page.
  constexpr std::uint64_t kPage = 2 << 20;
  const std::uint64_t foreign = allocate(2 * kPage).address + kPage;
  const GatherCall::Words host(64);
  for (const std::uint64_t address : {foreign, reinterpret_cast<std::uint64_t>(host.data())}) {
    for (const auto& [name, buffer] : {std::pair{"x ", &GatherCall::x}, std::pair{"y ", &GatherCall::y},
                                       std::pair{"workspace", &GatherCall::workspace}}) {
      GatherCall bad = call;
      (bad.*buffer).address = address;
      check_error(PTXGEN_WRONG_CONTEXT, name, bad.launch(gather, 8));
    }
  }
  CHECK(call.take_results() == call.expected(0));
}

}  // namespace
}  // namespace ptxgen::test
