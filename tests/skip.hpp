#pragma once

#include <atomic>
#include <cstdio>
#include <cstdlib>

namespace ptxgen::test {

inline std::atomic<bool> has_failed = false;

/// Ends the test program with the status that CTest reports as skipped, unless a check has already failed. Tests that
/// need a GPU or a tool therefore live in programs of their own.
[[noreturn]] inline void skip_program(const char* reason) {
  std::printf("skipped: %s\n", reason);
  std::exit(has_failed ? EXIT_FAILURE : 77);
}

}  // namespace ptxgen::test
