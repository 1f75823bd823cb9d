// A CUDA graph refers to modules and memory without owning them. So each capture gets a reference to those that it
// records, as a user object, and replays stay valid when every handle is closed.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "runtime/context.hpp"

namespace ptxgen::runtime {

/// The base of what a graph can hold. It must be owned by a shared_ptr.
class GraphResource : public std::enable_shared_from_this<GraphResource> {
 public:
  /// `capture` must be recording.
  void hold_in(const Driver& driver, const Capture& capture);

 private:
  std::atomic<std::uint64_t> last_capture_{~std::uint64_t{0}};
};

/// Drops the references of the graphs that have been destroyed. The driver reports that on a thread of its own, where
/// nothing may be freed, so it has to wait for this call.
void collect_graph_resources() noexcept;

}  // namespace ptxgen::runtime
