// Stream capture.
#include <algorithm>
#include <utility>

#include "ir/sim/driver/api.hpp"

namespace ptxgen::sim {
namespace {

using enum abi::CaptureMode;

thread_local abi::CaptureMode thread_mode = Global;

bool is_valid(abi::CaptureMode mode) { return mode >= Global && mode <= Relaxed; }
bool is_legacy(const void* stream) { return reinterpret_cast<std::uintptr_t>(stream) <= abi::kLegacyStream; }
bool began_on_this_thread(const Capture& capture) { return capture.thread == std::this_thread::get_id(); }

/// The one handle CU_STREAM_PER_THREAD names another stream in each thread and context.
Capture* capture_of(const void* stream) {
  const Context& context = context_of_stream(stream);
  const auto found = std::ranges::find_if(state().captures, [&](const Capture& capture) {
    return capture.stream == stream && capture.context == &context &&
           (!is_built_in(stream) || began_on_this_thread(capture));
  });
  return found == state().captures.end() ? nullptr : &*found;
}

/// The legacy stream waits for every blocking stream of its context.
bool waits_for(const void* stream, const Capture& capture) {
  return is_legacy(stream) && capture.context == &context_of_stream(stream) &&
         (is_built_in(capture.stream) || state().streams.at(capture.stream)->blocking);
}

void refuse_conflicts(abi::Result result, const auto& conflicts) {
  bool refused = false;
  for (Capture& capture : state().captures) {
    if (conflicts(capture)) refused = capture.invalidated = true;
  }
  require(!refused, result);
}

/// The capture that takes work given to the stream, if any.
Capture* capture_for_work(const void* stream) {
  Capture* const capture = capture_of(stream);
  require_no_implicit_wait(stream);
  require(capture == nullptr || !capture->invalidated, abi::ERROR_STREAM_CAPTURE_INVALIDATED);
  return capture;
}

void refuse_if_capturing(const void* stream, abi::Result result) {
  const Capture* const own = capture_for_work(stream);
  refuse_conflicts(result, [&](const Capture& capture) { return &capture == own; });
}

}  // namespace

void submit(const void* stream, Work work) {
  Capture* const capture = capture_for_work(stream);
  if (capture == nullptr) return work();
  capture->last_node = &capture->graph->nodes.emplace_back(std::move(work));
}

void require_not_capturing(const void* stream) { refuse_if_capturing(stream, abi::ERROR_STREAM_CAPTURE_UNSUPPORTED); }

void require_no_implicit_wait(const void* stream) {
  refuse_conflicts(abi::ERROR_STREAM_CAPTURE_IMPLICIT, [&](const Capture& other) { return waits_for(stream, other); });
}

void require_no_capture_in(const Context& context) {
  refuse_conflicts(abi::ERROR_STREAM_CAPTURE_UNSUPPORTED,
                   [&](const Capture& capture) { return capture.context == &context; });
}

void require_no_recording(const void* stream) { refuse_if_capturing(stream, abi::ERROR_NOT_SUPPORTED); }

void require_unsafe_calls_allowed() {
  if (thread_mode == Relaxed) return;
  refuse_conflicts(abi::ERROR_STREAM_CAPTURE_UNSUPPORTED, [](const Capture& capture) {
    return began_on_this_thread(capture) ? capture.mode != Relaxed : capture.mode == Global && thread_mode == Global;
  });
}

void abandon_captures(const std::function<bool(const Capture&)>& matches) {
  state().captures.remove_if([&](const Capture& capture) {
    if (!matches(capture)) return false;
    destroy_graph(*capture.graph);
    return true;
  });
}

namespace api {

void cuThreadExchangeStreamCaptureMode(abi::CaptureMode* mode) {
  require(is_valid(out(mode)));
  std::swap(*mode, thread_mode);
}

void cuStreamBeginCapture_v2(void* stream, abi::CaptureMode mode) {
  require(capture_of(stream) == nullptr, abi::ERROR_ILLEGAL_STATE);
  require(is_valid(mode));
  require(!is_legacy(stream), abi::ERROR_STREAM_CAPTURE_UNSUPPORTED);
  state().captures.push_back({.stream = stream,
                              .context = &context_of_stream(stream),
                              .thread = std::this_thread::get_id(),
                              .mode = mode,
                              .id = ++state().last_capture_id,
                              .graph = adopt(state().graphs, Graph{})});
}

void cuStreamEndCapture(void* stream, Graph** graph) {
  out(graph) = nullptr;
  Capture* const capture = capture_of(stream);
  require(capture != nullptr, abi::ERROR_ILLEGAL_STATE);
  const auto is_ending = [&](const Capture& other) { return &other == capture; };
  if (capture->mode != Relaxed && !began_on_this_thread(*capture)) {
    refuse_conflicts(abi::ERROR_STREAM_CAPTURE_WRONG_THREAD, is_ending);
  }
  if (capture->invalidated) {
    abandon_captures(is_ending);
    throw Refusal{abi::ERROR_STREAM_CAPTURE_INVALIDATED};
  }
  *graph = capture->graph;
  state().captures.remove_if(is_ending);
}

void cuStreamGetCaptureInfo_v3(void* stream, abi::CaptureStatus* status, std::uint64_t* id, Graph** graph,
                               const void* const** dependencies, const abi::EdgeData** edges, std::size_t* count) {
  static constexpr abi::EdgeData kOrdinaryEdge{};
  const Capture* const capture = capture_of(stream);
  // Asking about the legacy stream fails, but does the capture no harm.
  require(std::ranges::none_of(state().captures, [&](const Capture& other) { return waits_for(stream, other); }),
          abi::ERROR_STREAM_CAPTURE_IMPLICIT);
  out(status) = capture == nullptr     ? abi::CaptureStatus::None
                : capture->invalidated ? abi::CaptureStatus::Invalidated
                                       : abi::CaptureStatus::Active;
  if (*status != abi::CaptureStatus::Active) return;
  if (id != nullptr) *id = capture->id;
  if (graph != nullptr) *graph = capture->graph;
  if (dependencies != nullptr) *dependencies = &capture->last_node;
  if (edges != nullptr) *edges = &kOrdinaryEdge;
  if (count != nullptr) *count = capture->last_node != nullptr ? 1 : 0;
}

void cuStreamGetCaptureInfo_v2(void* stream, abi::CaptureStatus* status, std::uint64_t* id, Graph** graph,
                               const void* const** dependencies, std::size_t* count) {
  cuStreamGetCaptureInfo_v3(stream, status, id, graph, dependencies, nullptr, count);
}

void cuStreamIsCapturing(void* stream, abi::CaptureStatus* status) {
  cuStreamGetCaptureInfo_v2(stream, status, nullptr, nullptr, nullptr, nullptr);
}

}  // namespace api
}  // namespace ptxgen::sim
