// Puts the spied, simulated driver behind the C API.
#pragma once

#include <doctest/doctest.h>

#include "caller.hpp"
#include "spy_driver.hpp"

namespace ptxgen::test {

/// Makes libcuda.so.1 impossible to open.
inline bool hide_driver = false;

/// Each test starts with an empty plan cache and zeroed counters.
struct OnSimulator : Spy, Gpu {
  static constexpr std::uint64_t kCacheBytes = 16 << 20;

  OnSimulator() {
    ptxgen_plan_cache_set_limit(0);
    ptxgen_plan_cache_set_limit(kCacheBytes);
    ptxgen_counters_reset();
  }
  ~OnSimulator() { ptxgen_collect(); }
  OnSimulator(const OnSimulator&) = delete;
  OnSimulator& operator=(const OnSimulator&) = delete;
};

inline ptxgen_counters counters() {
  ptxgen_counters counted = {sizeof counted};
  ok(ptxgen_counters_read(&counted));
  return counted;
}

inline void check_error(ptxgen_status expected, const std::string& words, ptxgen_status status) {
  const std::string message = ptxgen_last_error();
  INFO("expected an error with: ", words, "\n got: ", message);
  CHECK(status == expected);
  CHECK(message.find(words) != std::string::npos);
}

}  // namespace ptxgen::test
