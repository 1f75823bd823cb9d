#include "ir/sim/fault.hpp"

namespace ptxgen::sim {

void throw_fault(Check check, fmt::string_view format, fmt::format_args arguments) {
  throw Fault{check, fmt::vformat(format, arguments)};
}

}  // namespace ptxgen::sim
