// Events. Work is done before its call returns, so an event is complete as soon as it is recorded.
#include "ir/sim/driver/api.hpp"

namespace ptxgen::sim::api {

void cuEventCreate(StreamEvent** event, unsigned flags) {
  Context& context = current_context();
  require(event != nullptr);
  require((flags & ~(abi::kEventBlockingSync | abi::kEventDisableTiming)) == 0, abi::ERROR_NOT_SUPPORTED);
  *event = adopt(state().events, StreamEvent{&context, (flags & abi::kEventDisableTiming) == 0});
}

void cuEventDestroy_v2(StreamEvent* event) { state().events.erase(&resolve(event, state().events)); }

void cuEventRecord(StreamEvent* handle, void* stream) {
  StreamEvent& event = resolve(handle, state().events);
  require(event.context == &context_of_stream(stream), abi::ERROR_INVALID_HANDLE);
  require_no_recording(stream);
  event.recorded = std::chrono::steady_clock::now();
}

void cuEventSynchronize(StreamEvent* handle) {
  const StreamEvent& event = resolve(handle, state().events);
  require(event.context->sticky_error == abi::SUCCESS, event.context->sticky_error);
  require_unsafe_calls_allowed();
  if (event.recorded) state().memory.synchronize();
}

void cuEventQuery(StreamEvent* event) { cuEventSynchronize(event); }

void cuStreamWaitEvent(void* stream, StreamEvent* handle, unsigned flags) {
  const StreamEvent& event = resolve(handle, state().events);
  require(flags == 0, abi::ERROR_NOT_SUPPORTED);
  require_no_recording(stream);
  if (event.recorded) state().memory.synchronize();
}

void cuEventElapsedTime_v2(float* milliseconds, StreamEvent* start, StreamEvent* end) {
  const auto time_of = [](StreamEvent* handle) {
    const StreamEvent& event = resolve(handle, state().events);
    require(event.timed && event.recorded, abi::ERROR_INVALID_HANDLE);
    return *event.recorded;
  };
  out(milliseconds) = std::chrono::duration<float, std::milli>{time_of(end) - time_of(start)}.count();
}

void cuEventElapsedTime(float* milliseconds, StreamEvent* start, StreamEvent* end) {
  cuEventElapsedTime_v2(milliseconds, start, end);
}

}  // namespace ptxgen::sim::api
