// All that the driver remembers. Entry points run one at a time, and launches finish before they return.
#pragma once

#include <chrono>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "ir/sim/driver/abi.hpp"
#include "ir/sim/driver/capture.hpp"
#include "ir/sim/launch.hpp"

namespace ptxgen::sim {

/// Ends an entry point with this result.
struct Refusal {
  abi::Result result;
};

inline void require(bool condition, abi::Result otherwise = abi::ERROR_INVALID_VALUE) {
  if (!condition) throw Refusal{otherwise};
}

/// Where an entry point puts its answer.
template <class T>
T& out(T* pointer) {
  require(pointer != nullptr);
  return *pointer;
}

/// Objects by the handles that callers know them by.
template <class T>
using Handles = std::map<const void*, std::unique_ptr<T>>;

template <class T>
T* adopt(Handles<T>& handles, T object) {
  auto owned = std::make_unique<T>(std::move(object));
  T* const handle = owned.get();
  handles.emplace(handle, std::move(owned));
  return handle;
}

struct Card {
  static constexpr int kDefaultSharedBytes = 48 << 10;
  static constexpr std::array<unsigned, 3> kLargestGrid{0x7FFFFFFF, 0xFFFF, 0xFFFF};
  static constexpr std::size_t kMemoryBytes = std::size_t{80} << 30;  ///< What it reports; only the host sets a limit.

  int compute_capability = 90;
  int sm_count = 132;

  int largest_shared_bytes() const;
};

struct Context {
  int device = 0;
  std::uint64_t id = 0;
  int references = 0;  ///< It is usable while there are any. A primary context keeps its address when it has none.
  abi::Result sticky_error = abi::SUCCESS;

  // Of a green context only, which has one handle for both of its forms.
  Context* primary = nullptr;
  unsigned sm_count = 0;
};

/// What a green context is made from.
struct Partition {
  unsigned sm_count = 0;
};

struct Stream {
  Context* context = nullptr;
  bool blocking = true;
};

struct StreamEvent {
  Context* context = nullptr;
  bool timed = true;
  std::optional<std::chrono::steady_clock::time_point> recorded;
};

/// Page-locked memory, which only copies can reach.
struct HostAllocation {
  Context* context = nullptr;
  std::vector<std::byte> bytes;
};

struct Function {
  Program program;
  Context* context = nullptr;
  std::uint64_t id = 0;  ///< Unlike its address, never reused.
  int allowed_shared_bytes = Card::kDefaultSharedBytes;
};

struct Module {
  Context* context = nullptr;
  std::vector<Function> functions;
  TableAddresses tables;
};

struct State {
  std::mutex mutex;
  int initialised_in_process = 0;
  Card card;
  int device_count = 1;
  bool prints_faults = false;

  std::uint64_t last_context_id = 0, last_function_id = 0, last_capture_id = 0;
  std::list<Context> contexts;
  std::map<int, Context*> primary_contexts;
  Handles<Partition> partitions;
  Handles<Stream> streams;
  Handles<StreamEvent> events;
  Handles<Module> modules;
  std::set<const void*> functions;
  std::list<Capture> captures;
  Handles<Graph> graphs, executables;
  Handles<UserObject> user_objects;

  GlobalMemory memory;
  std::map<abi::Address, Context*> owners;  ///< By an allocation's base.
  std::map<const void*, HostAllocation> host_allocations;

  /// Texts are never freed, because cuGetErrorString hands them out.
  std::list<std::string> fault_texts;
  abi::Result last_fault = abi::SUCCESS;
};

/// Never destroyed, so that static destructors may still call the driver.
State& state();

void require_initialised();
void require_device(int device);
Context& live_context(const Context* handle);

template <class T>
T& resolve(T* handle, const auto& known, abi::Result otherwise = abi::ERROR_INVALID_HANDLE) {
  require_initialised();
  require(known.contains(handle), otherwise);
  return *handle;
}

inline bool is_built_in(const void* stream) {
  return reinterpret_cast<std::uintptr_t>(stream) <= abi::kLastBuiltInStream;
}

/// Ends an entry point with a failed check, whose text `last_fault` and cuGetErrorString then give.
[[noreturn]] void report_fault(abi::Result result, const std::string& text);

// These refuse a context that a fault has ruined.
Context& current_context();
Context& context_of_stream(const void* stream);

/// The calling thread's contexts, the current one last.
std::vector<Context*>& context_stack();

/// Frees the context's memory, modules, streams, events and captures.
void tear_down(Context& context);
void unload(const Module& module);

}  // namespace ptxgen::sim
