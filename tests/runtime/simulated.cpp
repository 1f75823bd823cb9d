// The linker's --wrap sends the program's calls of dlopen and dlsym here.
#include "simulated.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names.
extern "C" void* __real_dlopen(const char* file, int flags);

extern "C" void* __wrap_dlopen(const char* /*file*/, int flags) {
  return __real_dlopen(ptxgen::test::hide_driver ? "absent/libcuda.so.1" : nullptr, flags);
}

extern "C" void* __wrap_dlsym(void* /*library*/, const char* name) { return ptxgen::test::Spy::resolve(name); }
// NOLINTEND(bugprone-reserved-identifier)
