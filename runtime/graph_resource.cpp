#include "runtime/graph_resource.hpp"

namespace ptxgen::runtime {
namespace {

struct Hold {
  std::shared_ptr<GraphResource> resource;
  Hold* next = nullptr;
};

// A list with no lock and no destructor: the driver may add to it at any time, also during exit.
std::atomic<Hold*> ended_holds{nullptr};

void end_hold(void* pointer) {
  auto* const hold = static_cast<Hold*>(pointer);
  hold->next = ended_holds.load();
  while (!ended_holds.compare_exchange_weak(hold->next, hold)) {
  }
}

}  // namespace

void GraphResource::hold_in(const Driver& driver, const Capture& capture) {
  if (last_capture_ == capture.id) return;
  constexpr std::string_view kAction = "make the graph hold the kernel and its weights";
  auto hold = std::make_unique<Hold>(Hold{shared_from_this()});
  cu::UserObject object = nullptr;
  driver.check(driver.cuUserObjectCreate(&object, hold.get(), end_hold, 1, cu::kUserObjectNoDestructorSync), kAction);
  [[maybe_unused]] const Hold* const owned_by_object = hold.release();
  const cu::Result result = driver.cuGraphRetainUserObject(capture.graph, object, 1, cu::kGraphUserObjectMove);
  if (result != cu::kSuccess) driver.cuUserObjectRelease(object, 1);
  driver.check(result, kAction);
  last_capture_ = capture.id;
}

void collect_graph_resources() noexcept {
  for (Hold* next = ended_holds.exchange(nullptr); next;) {
    const std::unique_ptr<Hold> hold{next};
    next = hold->next;
  }
}

}  // namespace ptxgen::runtime
