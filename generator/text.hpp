// Small text helpers that ignore the locale.
#pragma once

#include <string>
#include <string_view>

namespace ptxgen::generator {

std::string lower_case(std::string_view text);

/// The user's text as a message shows it: in quotes, with control characters escaped, and cut short if it is long.
std::string quote(std::string_view text);

}  // namespace ptxgen::generator
