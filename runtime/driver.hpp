#pragma once

#include <string>
#include <string_view>

#include "runtime/cuda_api.hpp"
#include "runtime/model/error.hpp"

namespace ptxgen::runtime {

using model::Error;
using model::Status;

/// An initialised CUDA driver. It must outlive all that is made from it.
class Driver {
 public:
  /// Finds an entry point by its exact exported name, or gives null.
  using Resolver = void* (*)(const char* name);

  /// libcuda.so.1, opened at the first call and never closed. Throws NoDriver, NoDevice or DriverTooOld.
  static const Driver& system();

  /// Has system() open this library instead. Throws InvalidArgument if it has already opened another.
  static void use_library(const char* path);

  explicit Driver(Resolver resolver);

  /// A further entry point from the same source, as in `entry_point<void**, unsigned>("cuEventCreate")`.
  /// Throws DriverTooOld if there is none.
  template <class... Parameters>
  auto entry_point(const char* name) const {
    return reinterpret_cast<cu::Result (*)(Parameters...)>(require(name));
  }

  /// An entry point of the driver or of its compiler, or null.
  void* find(const char* name) const { return resolver_(name); }

  /// Throws unless `result` is success. `action` completes "could not ...".
  void check(cu::Result result, std::string_view action) const {
    if (result != cu::kSuccess) raise(result, action);
  }

  /// The driver's name and words for `result`.
  std::string describe(cu::Result result) const;

  /// The newest CUDA that it supports, as 1000 * major + 10 * minor.
  int version() const { return version_; }

#define PTXGEN_DECLARE(name, ...) cu::Result (*name)(__VA_ARGS__) = nullptr;
  PTXGEN_DRIVER_ENTRY_POINTS(PTXGEN_DECLARE)
  PTXGEN_OPTIONAL_DRIVER_ENTRY_POINTS(PTXGEN_DECLARE)
#undef PTXGEN_DECLARE

 private:
  void* require(const char* name) const;
  [[noreturn]] void raise(cu::Result result, std::string_view action) const;

  Resolver resolver_;
  int version_ = 0;
};

/// 12040 is "12.4".
std::string cuda_version_text(int version);

}  // namespace ptxgen::runtime
