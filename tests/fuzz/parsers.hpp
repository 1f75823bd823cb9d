// The project's own parsers, as a fuzzer sees them.
#pragma once

#include <span>
#include <string_view>

namespace ptxgen::test {

struct Parser {
  std::string_view name;

  /// Gives whether the input was accepted. Any exception is a fault: either not the parser's own kind of refusal, or a
  /// broken promise about what it accepted.
  bool (*accepts)(std::string_view input);
};

std::span<const Parser> parsers();

}  // namespace ptxgen::test
