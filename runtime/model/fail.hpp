#pragma once

#include <fmt/format.h>

#include "runtime/model/error.hpp"

namespace ptxgen::model {

[[noreturn]] void fail_formatted(Status status, fmt::string_view format, fmt::format_args arguments);

/// Throws an Error. The formatting is out of line, so a check costs its caller little code.
template <class... Args>
[[noreturn]] void fail(Status status, fmt::format_string<const Args&...> format, const Args&... arguments) {
  fail_formatted(status, format, fmt::make_format_args(arguments...));
}

}  // namespace ptxgen::model
