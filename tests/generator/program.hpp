#pragma once

#include <cstdlib>
#include <string>
#include <string_view>
#include <sys/wait.h>

#include <fmt/format.h>

#include "support.hpp"

namespace ptxgen::test {

struct Outcome {
  int status;
  std::string out;
  std::string err;
};

/// Runs the ptxgen program in `folder`. The shell splits the arguments, and the NAME=VALUE pairs of `environment`.
inline Outcome run_ptxgen(const std::filesystem::path& folder, std::string_view arguments,
                          std::string_view environment = "") {
  const Scratch logs;
  const std::string command = fmt::format("cd '{}' && {} '{}' {} >'{}' 2>'{}'", folder.string(), environment,
                                          PTXGEN_PROGRAM, arguments, (logs / "out").string(), (logs / "err").string());
  const int status = std::system(command.c_str());
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, logs.read("out"), logs.read("err")};
}

}  // namespace ptxgen::test
