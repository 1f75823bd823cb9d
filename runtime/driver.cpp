#include "runtime/driver.hpp"

#include <dlfcn.h>

#include "runtime/model/fail.hpp"

namespace ptxgen::runtime {
namespace {

using model::fail;

constexpr int kOldestDriver = 11080;  // The first to document cuLaunchKernelEx.

void* compiler_symbol(const char* name) {
  static void* const library = dlopen("libnvidia-ptxjitcompiler.so.1", RTLD_NOW | RTLD_LOCAL);
  return library ? dlsym(library, name) : nullptr;
}

/// The first call that succeeds decides for the process.
void* driver_library(const char* path) {
  // An exception leaves the static unset, so the next call tries again.
  static void* const library = [path] {
    void* const handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!handle) fail(Status::NoDriver, "no NVIDIA driver ({}); install one, or give the container a GPU", dlerror());
    return handle;
  }();
  return library;
}

void* system_symbol(const char* name) {
  if (std::string_view{name}.starts_with("nvPTXCompiler")) return compiler_symbol(name);
  return dlsym(driver_library("libcuda.so.1"), name);
}

}  // namespace

void Driver::use_library(const char* path) {
  const void* const used = driver_library(path);
  if (used != dlopen(path, RTLD_NOW | RTLD_NOLOAD))
    fail(Status::InvalidArgument, "another driver is already in use; choose {} before any call that needs a GPU", path);
}

const Driver& Driver::system() {
  // Driver has no destructor, so nothing calls into a driver that has already shut down at exit.
  static const Driver driver(system_symbol);
  return driver;
}

Driver::Driver(Resolver resolver) : resolver_(resolver) {
  // The version comes first, so that an old driver is reported as such and not by a symbol that it lacks.
  const auto get_version = reinterpret_cast<decltype(cuDriverGetVersion)>(resolver("cuDriverGetVersion"));
  if (!get_version || get_version(&version_) != cu::kSuccess) {
    fail(Status::NoDriver, "libcuda.so.1 is not a working NVIDIA driver; it may be the toolkit's stub");
  }
  if (version_ < kOldestDriver) {
    fail(Status::DriverTooOld, "the runtime needs a driver for CUDA {}, but the installed one supports {}; upgrade it",
         cuda_version_text(kOldestDriver), cuda_version_text(version_));
  }
#define PTXGEN_REQUIRE(name, ...) name = entry_point<__VA_ARGS__>(#name);
#define PTXGEN_FIND(name, ...) name = reinterpret_cast<decltype(name)>(resolver(#name));
  PTXGEN_DRIVER_ENTRY_POINTS(PTXGEN_REQUIRE)
  PTXGEN_OPTIONAL_DRIVER_ENTRY_POINTS(PTXGEN_FIND)
#undef PTXGEN_REQUIRE
#undef PTXGEN_FIND
  check(cuInit(0), "initialise the driver");
}

void* Driver::require(const char* name) const {
  void* const symbol = resolver_(name);
  if (!symbol) {
    fail(Status::DriverTooOld, "the driver, which supports CUDA {}, lacks {}; upgrade it", cuda_version_text(version_),
         name);
  }
  return symbol;
}

std::string Driver::describe(cu::Result result) const {
  const char* name = nullptr;
  const char* text = nullptr;
  if (cuGetErrorName(result, &name) != cu::kSuccess || !name) name = "CUDA error";
  if (cuGetErrorString(result, &text) != cu::kSuccess || !text) text = "no description";
  return fmt::format("{} ({}): {}", name, result, text);
}

void Driver::raise(cu::Result result, std::string_view action) const {
  const std::string message = fmt::format("could not {}: {}", action, describe(result));
  switch (result) {
    case cu::kOutOfMemory:
      fail(Status::OutOfMemory, "{}; free some device memory, or close banks that are not in use", message);
    case cu::kNotInitialized:
      // The driver was initialised, so it says this only in a child of the process that did it.
      fail(Status::Driver, "{}; a process forked after CUDA was initialised cannot use it, so fork earlier", message);
    case cu::kStubLibrary:
      fail(Status::NoDriver, "{}; take the toolkit's stubs folder off the library path", message);
    case cu::kSystemDriverMismatch:
      fail(Status::NoDriver, "{}; libcuda and the kernel module differ, as they do until a reboot after an upgrade",
           message);
    case cu::kNoDevice:
    case cu::kInvalidDevice:
      fail(Status::NoDevice, "{}; check nvidia-smi and CUDA_VISIBLE_DEVICES", message);
    case cu::kInvalidContext:
      fail(Status::WrongContext, "{}; pass a stream of your own, or make a context current on this thread", message);
    default:
      throw Error(Status::Driver, message);
  }
}

std::string cuda_version_text(int version) { return fmt::format("{}.{}", version / 1000, version % 1000 / 10); }

}  // namespace ptxgen::runtime
