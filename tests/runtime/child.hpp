#pragma once

#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <sys/wait.h>
#include <unistd.h>

#include "caller.hpp"

namespace ptxgen::test {

/// Runs `work` in a forked child, which skips its static destructors unless `work` calls exit. True if `work` gave
/// true, or exited with 0.
template <class Work>
bool succeeds_in_child(Work work) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    try {
      std::_Exit(work() ? 0 : 1);
    } catch (...) {
      std::_Exit(1);
    }
  }
  int status = -1;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

/// The launch has been made before, so it has nothing to load or to plan.
inline bool forked_child_is_told_why(const GatherCall& call, const Handles& gather, std::int64_t m) {
  return succeeds_in_child([&] {
    const ptxgen_status status = call.launch(gather, m);
    const std::string_view message = ptxgen_last_error();
    if (status == PTXGEN_DRIVER_FAILED && message.find("forked") != std::string_view::npos) return true;
    std::fprintf(stderr, "the child got status %d: %s\n", status, ptxgen_last_error());
    return false;
  });
}

}  // namespace ptxgen::test
