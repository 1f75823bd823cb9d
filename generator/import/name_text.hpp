// A model's names come from strangers. Here they become text that is safe in a spec and on a terminal.
#pragma once

#include <string>
#include <string_view>

namespace ptxgen::generator {

/// Each byte that is not part of a UTF-8 character becomes the four characters `\xNN`.
std::string as_utf8(std::string_view bytes);

/// In quotes, and in printable ASCII.
std::string json_string(std::string_view bytes);

/// As a spec has it, but cut short if no real model has a name so long.
std::string shown(std::string_view name);

/// Orders runs of digits by their length first, so that layer 2 comes before layer 10.
bool natural_less(std::string_view a, std::string_view b);

/// `*` stands for any run of characters.
bool matches(std::string_view pattern, std::string_view name);

}  // namespace ptxgen::generator
