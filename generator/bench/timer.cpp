#include "generator/bench/timer.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include <fmt/format.h>

namespace ptxgen::generator {
namespace {

constexpr unsigned kNonBlockingStream = 1;
constexpr unsigned kDefaultEvent = 0;
constexpr int kCaptureThreadLocal = 1;

constexpr int kFewestSamples = 3;
constexpr int kMostSamples = 51;

}  // namespace

template <class... Arguments>
void Timer::call(const char* name, Arguments... arguments) const {
  const runtime::Driver& driver = context_.driver();
  const runtime::ContextScope current{context_};
  driver.check(driver.entry_point<Arguments...>(name)(arguments...), fmt::format("call {}", name));
}

Timer::Owner Timer::own(void* handle, const char* destroy) const {
  const auto function = context_.driver().entry_point<void*>(destroy);
  return {handle, [context = context_, function](void* owned) { context.release([&] { function(owned); }); }};
}

Timer::Timer(runtime::Context context, double sampling_us) : context_(std::move(context)), sampling_us_(sampling_us) {
  void* stream = nullptr;
  call("cuStreamCreate", &stream, kNonBlockingStream);
  stream_ = own(stream, "cuStreamDestroy_v2");
}

runtime::cu::Stream Timer::stream() const { return static_cast<runtime::cu::Stream>(stream_.get()); }

/// All samples are queued before any is read, so the GPU never waits for the host between two of them.
double Timer::median_of(int samples, const std::function<void()>& enqueue) const {
  std::vector<Owner> events;
  for (int i = 0; i <= samples; ++i) {
    void* event = nullptr;
    call("cuEventCreate", &event, kDefaultEvent);
    events.push_back(own(event, "cuEventDestroy_v2"));
  }
  for (int i = 0; i <= samples; ++i) {
    if (i > 0) enqueue();
    call("cuEventRecord", events[i].get(), stream());
  }
  context_.synchronize(stream());

  std::vector<float> milliseconds(samples);
  for (int i = 0; i < samples; ++i) call("cuEventElapsedTime", &milliseconds[i], events[i].get(), events[i + 1].get());
  std::ranges::sort(milliseconds);
  return 1000.0 * milliseconds[samples / 2];
}

double Timer::median_us(const std::function<void()>& enqueue) const {
  const auto repeats = [](double total_us, double each_us, int fewest) {
    return static_cast<int>(std::clamp<double>(total_us / std::max(each_us, 1.0), fewest, kMostSamples));
  };
  double estimate = median_of(1, enqueue);
  if (estimate < sampling_us_ / 2) estimate = median_of(repeats(sampling_us_ / 2, estimate, kFewestSamples), enqueue);
  return median_of(repeats(sampling_us_, estimate, kFewestSamples) | 1, enqueue);
}

Timer::Owner Timer::capture(const std::function<void()>& enqueue) const {
  void* graph = nullptr;
  call("cuStreamBeginCapture_v2", stream(), kCaptureThreadLocal);
  try {
    enqueue();
  } catch (...) {
    // The stream stays usable for the next kernel.
    const auto end_capture = context_.driver().entry_point<runtime::cu::Stream, void**>("cuStreamEndCapture");
    if (end_capture(stream(), &graph) == runtime::cu::kSuccess) own(graph, "cuGraphDestroy");
    throw;
  }
  call("cuStreamEndCapture", stream(), &graph);
  return own(graph, "cuGraphDestroy");
}

double Timer::median_graph_us(const std::function<void()>& enqueue) const {
  const Owner graph = capture(enqueue);
  void* handle = nullptr;
  call("cuGraphInstantiateWithFlags", &handle, graph.get(), 0ULL);
  const Owner executable = own(handle, "cuGraphExecDestroy");
  return median_us([&] { call("cuGraphLaunch", executable.get(), stream()); });
}

}  // namespace ptxgen::generator
