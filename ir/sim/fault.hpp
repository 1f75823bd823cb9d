#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include <fmt/format.h>

namespace ptxgen::sim {

/// The first two also stop a kernel on a GPU. The rest would hang it or give wrong results now and then.
enum class Check : std::uint8_t {
  Bounds,
  Alignment,
  Unwritten,
  MissingWait,
  Race,
  ProxyFence,
  Copy,
  Mbarrier,
  PartialWarp,
  Warpgroup,
  Cluster,
  Deadlock,
  GridDependency,
};

/// A check that a kernel failed.
struct Fault : std::runtime_error {
  Fault(Check failed, const std::string& text) : std::runtime_error{text}, check{failed} {}

  Check check;
};

[[noreturn]] void throw_fault(Check check, fmt::string_view format, fmt::format_args arguments);

/// Gives the cause alone; `launch` adds the entry, line, block and thread.
template <class... Args>
[[noreturn]] void fail(Check check, fmt::format_string<Args...> format, Args... arguments) {
  throw_fault(check, format, fmt::make_format_args(arguments...));
}

}  // namespace ptxgen::sim
