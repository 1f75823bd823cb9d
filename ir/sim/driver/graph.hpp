// Recorded work, and the user objects that live as long as it does.
#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <vector>

namespace ptxgen::sim {

/// A launch, a copy or a fill, with its own copy of its arguments.
using Work = std::function<void()>;

struct UserObject {
  void* data = nullptr;
  void (*destroy)(void*) = nullptr;
  std::uint64_t caller_references = 0;
  std::uint64_t graph_references = 0;
};

/// A graph or an executable. Capture follows one stream, so the nodes form a chain.
struct Graph {
  std::list<Work> nodes;
  std::vector<UserObject*> user_objects;
};

/// Frees a graph that is not an executable.
void destroy_graph(Graph& graph);

/// Runs the destructors of the user objects that this thread's last call ended. The driver's lock must not be held: a
/// destructor may wait for a lock whose owner is calling the driver.
void run_user_destructors() noexcept;

void require_outside_user_destructor();

}  // namespace ptxgen::sim
