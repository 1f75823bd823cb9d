#include "ir/sim/driver/state.hpp"

#include <algorithm>
#include <cstdio>
#include <unistd.h>

namespace ptxgen::sim {
namespace {

Context& healthy(Context& context) {
  require(context.sticky_error == abi::SUCCESS, context.sticky_error);
  return context;
}

}  // namespace

int Card::largest_shared_bytes() const {
  if (compute_capability < 80) return 64 << 10;
  if (compute_capability == 80 || compute_capability == 87) return 163 << 10;
  return compute_capability >= 90 && compute_capability < 120 ? 227 << 10 : 99 << 10;
}

State& state() {
  static auto* const instance = new State;
  return *instance;
}

// As with the real driver, a child of fork() cannot use its parent's initialisation.
void require_initialised() { require(state().initialised_in_process == getpid(), abi::ERROR_NOT_INITIALIZED); }

void require_device(int device) {
  require_initialised();
  require(device >= 0 && device < state().device_count, abi::ERROR_INVALID_DEVICE);
}

Context& live_context(const Context* handle) {
  require_initialised();
  const auto found = std::ranges::find(state().contexts, handle, [](const Context& context) { return &context; });
  require(found != state().contexts.end() && found->references != 0, abi::ERROR_INVALID_CONTEXT);
  return *found;
}

void report_fault(abi::Result result, const std::string& text) {
  state().last_fault = result;
  state().fault_texts.push_back(text);
  if (state().prints_faults) std::fprintf(stderr, "ptxgen simulator: %s\n", text.c_str());
  throw Refusal{result};
}

Context& current_context() { return healthy(live_context(context_stack().empty() ? nullptr : context_stack().back())); }

Context& context_of_stream(const void* stream) {
  if (is_built_in(stream)) return current_context();
  require_initialised();
  const auto found = state().streams.find(stream);
  require(found != state().streams.end(), abi::ERROR_INVALID_HANDLE);
  return healthy(*found->second->context);
}

// Not a thread_local vector: the main thread's would be gone by the time static destructors run.
std::vector<Context*>& context_stack() {
  static auto* const stacks = new std::list<std::vector<Context*>>;
  thread_local std::vector<Context*>* const stack = &stacks->emplace_back();
  return *stack;
}

void unload(const Module& module) {
  for (const Function& function : module.functions) state().functions.erase(&function);
  for (const auto& [name, address] : module.tables) state().memory.free(address);
  state().modules.erase(&module);
}

void tear_down(Context& context) {
  abandon_captures([&](const Capture& capture) { return capture.context == &context; });
  std::erase_if(state().streams, [&](const auto& stream) { return stream.second->context == &context; });
  std::erase_if(state().events, [&](const auto& event) { return event.second->context == &context; });
  std::erase_if(state().host_allocations, [&](const auto& host) { return host.second.context == &context; });
  std::erase_if(state().owners, [&](const auto& owner) {
    if (owner.second == &context) state().memory.free(owner.first);
    return owner.second == &context;
  });
  for (auto next = state().modules.begin(); next != state().modules.end();) {
    const Module& module = *next++->second;
    if (module.context == &context) unload(module);
  }
  context = {.device = context.device};
}

}  // namespace ptxgen::sim
