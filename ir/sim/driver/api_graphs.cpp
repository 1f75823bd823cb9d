// Graphs, their executables, and user objects.
#include <algorithm>
#include <climits>
#include <utility>

#include "ir/sim/driver/api.hpp"

namespace ptxgen::sim {
namespace {

/// A pointer, which has no destructor and so still serves when static destructors call the driver.
thread_local std::vector<UserObject>* ended_objects = nullptr;
thread_local bool inside_user_destructor = false;

void require_reference_count(unsigned count) { require(count != 0 && count <= INT_MAX); }

/// These calls report a bad handle as an invalid value.
template <class T>
T& known(T* handle, const Handles<T>& handles) {
  return resolve(handle, handles, abi::ERROR_INVALID_VALUE);
}

void end_if_unreferenced(const UserObject& object) {
  if (object.caller_references != 0 || object.graph_references != 0) return;
  if (ended_objects == nullptr) ended_objects = new std::vector<UserObject>;
  ended_objects->push_back(object);
  state().user_objects.erase(&object);
}

void destroy(Graph& graph, Handles<Graph>& handles) {
  for (UserObject* object : graph.user_objects) {
    --object->graph_references;
    end_if_unreferenced(*object);
  }
  handles.erase(&graph);
}

/// Giving up more references than the caller holds is undefined on a GPU, and refused here.
void take_from_caller(UserObject& object, unsigned count) {
  require(count <= object.caller_references);
  object.caller_references -= count;
}

}  // namespace

void destroy_graph(Graph& graph) { destroy(graph, state().graphs); }

void run_user_destructors() noexcept {
  const std::unique_ptr<std::vector<UserObject>> ended{std::exchange(ended_objects, nullptr)};
  if (ended == nullptr) return;
  inside_user_destructor = true;
  for (const UserObject& object : *ended) object.destroy(object.data);
  inside_user_destructor = false;
}

void require_outside_user_destructor() {
  if (!inside_user_destructor) return;
  report_fault(abi::ERROR_NOT_PERMITTED, "a user object's destructor called the driver, which can deadlock on a GPU");
}

namespace api {

void cuGraphDestroy(Graph* handle) {
  Graph& graph = known(handle, state().graphs);
  require(std::ranges::count(state().captures, &graph, &Capture::graph) == 0, abi::ERROR_ILLEGAL_STATE);
  destroy_graph(graph);
}

void cuGraphInstantiateWithFlags(Graph** executable, Graph* handle, std::uint64_t flags) {
  const Graph& graph = known(handle, state().graphs);
  require(executable != nullptr);
  require((flags & ~abi::kInstantiateAutoFree) == 0, abi::ERROR_NOT_SUPPORTED);
  *executable = adopt(state().executables, graph);
  for (UserObject* object : graph.user_objects) ++object->graph_references;
}

void cuGraphExecDestroy(Graph* executable) { destroy(known(executable, state().executables), state().executables); }

void cuGraphUpload(Graph* executable, void* stream) {
  known(executable, state().executables);
  require_not_capturing(stream);
}

void cuGraphLaunch(Graph* handle, void* stream) {
  const Graph& executable = known(handle, state().executables);
  require_not_capturing(stream);
  state().memory.synchronize();  // A programmatic edge cannot lead into a graph.
  for (const Work& node : executable.nodes) node();
}

void cuUserObjectCreate(UserObject** object, void* data, void (*destroy)(void*), unsigned count, unsigned flags) {
  require_initialised();
  require_reference_count(count);
  require(object != nullptr && destroy != nullptr && flags == abi::kUserObjectNoDestructorSync);
  *object = adopt(state().user_objects, UserObject{data, destroy, count});
}

void cuUserObjectRelease(UserObject* handle, unsigned count) {
  UserObject& object = known(handle, state().user_objects);
  require_reference_count(count);
  take_from_caller(object, count);
  end_if_unreferenced(object);
}

// A graph gives up all its references at once, so one stands for any count.
void cuGraphRetainUserObject(Graph* graph_handle, UserObject* handle, unsigned count, unsigned flags) {
  Graph& graph = known(graph_handle, state().graphs);
  UserObject& object = known(handle, state().user_objects);
  require_reference_count(count);
  require(flags == 0 || flags == abi::kUserObjectMove);
  if (flags == abi::kUserObjectMove) take_from_caller(object, count);
  graph.user_objects.push_back(&object);
  ++object.graph_references;
}

}  // namespace api
}  // namespace ptxgen::sim
