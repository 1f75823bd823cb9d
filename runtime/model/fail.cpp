#include "runtime/model/fail.hpp"

namespace ptxgen::model {

void fail_formatted(Status status, fmt::string_view format, fmt::format_args arguments) {
  throw Error(status, fmt::vformat(format, arguments));
}

}  // namespace ptxgen::model
