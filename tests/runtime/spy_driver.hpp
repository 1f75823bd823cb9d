// The simulated driver, with its calls recorded and, on demand, failed.
#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "ir/sim/driver/driver.hpp"
#include "runtime/driver.hpp"

namespace ptxgen::test {

/// One at a time.
class Spy {
 public:
  Spy() {
    instance = this;
    sim::configure_device(90, 132);
    sim::configure_device_count(2);
  }
  ~Spy() { instance = nullptr; }
  Spy(const Spy&) = delete;
  Spy& operator=(const Spy&) = delete;

  static void* resolve(const char* name);

  /// Asked before each call; anything but success is returned in the driver's place.
  std::function<runtime::cu::Result(std::string_view name)> interfere;
  std::string missing_symbol;
  /// Whether the driver has a compiler of its own to call. Its cubins are the PTX itself, which the simulator loads.
  bool has_compiler = false;
  int version = 0;  ///< Replaces the driver's own unless it is 0.

  std::vector<std::string_view> calls;
  std::vector<std::string> compiled_for;  ///< The option of each call of the compiler.
  std::vector<bool> dependent_launches;   ///< For each launch, whether it had the programmatic attribute.
  int resources = 0;                      ///< Allocations, modules and retained contexts.

 private:
  template <class... Parameters>
  static runtime::cu::Result call(std::string_view name, Parameters... parameters);

  static void* resolve_in_compiler(std::string_view name);

  static inline Spy* instance = nullptr;
  std::mutex mutex_;
};

}  // namespace ptxgen::test
