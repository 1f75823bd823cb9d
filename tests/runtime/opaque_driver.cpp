#include "opaque_driver.hpp"

#include <cstdlib>
#include <dlfcn.h>
#include <new>
#include <string_view>

#include "runtime/cuda_api.hpp"

// ThreadSanitizer's, and null without it.
extern "C" {
using Annotation = void(const char* file, int line);
[[gnu::weak]] Annotation AnnotateIgnoreSyncBegin, AnnotateIgnoreSyncEnd, AnnotateIgnoreWritesBegin,
    AnnotateIgnoreWritesEnd;
}

namespace ptxgen::test {
namespace {

namespace cu = runtime::cu;

thread_local bool in_driver = false;
thread_local std::size_t allocations = 0;

/// The simulator takes one lock in every call. If the sanitizer saw it, it would order the threads and so hide races.
template <class... Parameters>
cu::Result call_unseen(void* entry, Parameters... arguments) {
  in_driver = true;
  for (Annotation* begin : {AnnotateIgnoreSyncBegin, AnnotateIgnoreWritesBegin}) {
    if (begin) begin(__FILE__, __LINE__);
  }
  const cu::Result result = reinterpret_cast<cu::Result (*)(Parameters...)>(entry)(arguments...);
  for (Annotation* end : {AnnotateIgnoreWritesEnd, AnnotateIgnoreSyncEnd}) {
    if (end) end(__FILE__, __LINE__);
  }
  in_driver = false;
  return result;
}

void* hidden(std::string_view name, void* entry) {
#define PTXGEN_HIDE(symbol, ...)                                                                            \
  if (name == #symbol) {                                                                                    \
    static void* const real = entry;                                                                        \
    cu::Result (*const wrapper)(__VA_ARGS__) = [](auto... values) { return call_unseen(real, values...); }; \
    return reinterpret_cast<void*>(wrapper);                                                                \
  }
  PTXGEN_DRIVER_ENTRY_POINTS(PTXGEN_HIDE)
  PTXGEN_OPTIONAL_DRIVER_ENTRY_POINTS(PTXGEN_HIDE)
#undef PTXGEN_HIDE
  return entry;
}

}  // namespace

std::size_t allocation_count() { return allocations; }

}  // namespace ptxgen::test

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap chooses these names.
extern "C" void* __real_dlsym(void* library, const char* name);

extern "C" void* __wrap_dlsym(void* library, const char* name) {
  void* const entry = __real_dlsym(library, name);
  return entry ? ptxgen::test::hidden(name, entry) : nullptr;
}
// NOLINTEND(bugprone-reserved-identifier)

void* operator new(std::size_t bytes) {
  if (!ptxgen::test::in_driver) ++ptxgen::test::allocations;
  if (void* const memory = std::malloc(bytes)) return memory;
  throw std::bad_alloc();
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }
