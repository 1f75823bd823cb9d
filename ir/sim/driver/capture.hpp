// Stream capture: where a stream's work goes, and which calls a capture forbids. A forbidden call invalidates it.
#pragma once

#include <thread>

#include "ir/sim/driver/abi.hpp"
#include "ir/sim/driver/graph.hpp"

namespace ptxgen::sim {

struct Context;

struct Capture {
  const void* stream = nullptr;
  const Context* context = nullptr;
  std::thread::id thread;
  abi::CaptureMode mode = abi::CaptureMode::Global;
  std::uint64_t id = 0;
  Graph* graph = nullptr;
  const void* last_node = nullptr;
  bool invalidated = false;
};

/// Runs the work, or records it if the stream is capturing.
void submit(const void* stream, Work work);

/// For what a stream can only do at once, such as waiting.
void require_not_capturing(const void* stream);
void require_no_capture_in(const Context& context);

/// Any use of the legacy stream ruins the capture of a blocking one, even asking for its context.
void require_no_implicit_wait(const void* stream);

/// For what a GPU can capture and the simulator cannot: events, which fork a graph, and a graph's own allocations.
void require_no_recording(const void* stream);

/// For what cuda.h calls potentially unsafe, such as allocating. The capture modes decide who may do it.
void require_unsafe_calls_allowed();

/// Ends the matching captures and frees their graphs.
void abandon_captures(const std::function<bool(const Capture&)>& matches);

}  // namespace ptxgen::sim
