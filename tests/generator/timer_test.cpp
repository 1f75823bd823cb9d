// The simulator has no clock, so these cases lend its driver one that only moves when they say.
#include "generator/bench/timer.hpp"

#include <map>
#include <stdexcept>
#include <string_view>

#include <doctest/doctest.h>

#include "ir/sim/driver/driver.hpp"

namespace ptxgen::generator {
namespace {

struct FakeGpu {
  float now_ms = 0;
  bool capturing = false;
  float captured_ms = 0;
  int handles = 0;

  void work(float ms) { (capturing ? captured_ms : now_ms) += ms; }

  /// An event is its time, and a graph its length.
  int create(float** handle, float ms) {
    *handle = new float{ms};
    ++handles;
    return 0;
  }
} gpu;

int create_event(float** event, unsigned) { return gpu.create(event, 0); }
int instantiate(float** executable, const float* graph, unsigned long long) { return gpu.create(executable, *graph); }

int destroy(const float* handle) {
  delete handle;
  --gpu.handles;
  return 0;
}

int record(float* event, void*) {
  *event = gpu.now_ms;
  return 0;
}

int elapsed(float* ms, const float* start, const float* end) {
  *ms = *end - *start;
  return 0;
}

int begin_capture(void*, int) {
  gpu.capturing = true;
  gpu.captured_ms = 0;
  return 0;
}

int end_capture(void*, float** graph) {
  gpu.capturing = false;
  return gpu.create(graph, gpu.captured_ms);
}

int launch_graph(const float* executable, void*) {
  gpu.work(*executable);
  return 0;
}

void* fake_symbol(const char* name) {
  const auto symbol = [](auto* function) { return reinterpret_cast<void*>(function); };
  const std::map<std::string_view, void*> fakes{{"cuEventCreate", symbol(create_event)},
                                                {"cuEventDestroy_v2", symbol(destroy)},
                                                {"cuEventRecord", symbol(record)},
                                                {"cuEventElapsedTime", symbol(elapsed)},
                                                {"cuStreamBeginCapture_v2", symbol(begin_capture)},
                                                {"cuStreamEndCapture", symbol(end_capture)},
                                                {"cuGraphInstantiateWithFlags", symbol(instantiate)},
                                                {"cuGraphLaunch", symbol(launch_graph)},
                                                {"cuGraphDestroy", symbol(destroy)},
                                                {"cuGraphExecDestroy", symbol(destroy)}};
  return fakes.contains(name) ? fakes.at(name) : sim::driver_symbol(name);
}

struct Clocked {
  runtime::Driver driver{fake_symbol};
  Timer timer{runtime::Context::primary(driver), 20'000};
};

TEST_CASE_FIXTURE(Clocked, "neither a slow start nor an outlier moves the figure") {
  int calls = 0;
  const auto enqueue = [&] {
    ++calls;
    gpu.work(calls <= 3 ? 2.0F : calls % 7 == 0 ? 64.0F : 0.25F);
  };
  CHECK(timer.median_us(enqueue) == 250);
}

TEST_CASE_FIXTURE(Clocked, "a graph is captured once, and a failed capture is ended") {
  CHECK_THROWS_AS(timer.median_graph_us([] { throw std::runtime_error("refused"); }), std::runtime_error);
  CHECK(!gpu.capturing);

  int captures = 0;
  CHECK(timer.median_graph_us([&] { gpu.work(0.5F * static_cast<float>(++captures)); }) == 500);
  CHECK(captures == 1);
  CHECK(gpu.handles == 0);
}

}  // namespace
}  // namespace ptxgen::generator
