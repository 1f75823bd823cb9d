// A schedule as text, such as "stages=4 prefetch_x=1".
#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace ptxgen::emitters {

/// One member of a schedule. Tuning files hold these names, so a new member's default must be what was done before it.
struct Setting {
  std::string_view name;
  std::variant<int*, bool*> value;
};

using Settings = std::vector<Setting>;

std::string to_string(const Settings& settings);

/// Sets those that `text` names, each from 0 to 65536. Throws std::invalid_argument, with the reason.
void read_settings(std::string_view text, const Settings& settings);

}  // namespace ptxgen::emitters
