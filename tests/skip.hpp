#pragma once

#include <cstdio>
#include <cstdlib>

namespace ptxgen::test {

/// Ends the test program with the status that CTest reports as skipped. Tests that need a GPU or a tool therefore
/// live in programs of their own.
[[noreturn]] inline void skip_program(const char* reason) {
  std::printf("skipped: %s\n", reason);
  std::exit(77);
}

}  // namespace ptxgen::test
