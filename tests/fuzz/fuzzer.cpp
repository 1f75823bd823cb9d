// libFuzzer's entry point. PTXGEN_PARSER names the parser.
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <stdexcept>

#include "tests/fuzz/parsers.hpp"

namespace {

const ptxgen::test::Parser& chosen_parser() {
  const char* const name = std::getenv("PTXGEN_PARSER");
  const auto parser = std::ranges::find(ptxgen::test::parsers(), name ? name : "", &ptxgen::test::Parser::name);
  if (parser == ptxgen::test::parsers().end()) throw std::invalid_argument("PTXGEN_PARSER names no parser");
  return *parser;
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t count) {
  static const ptxgen::test::Parser& parser = chosen_parser();
  parser.accepts({reinterpret_cast<const char*>(bytes), count});
  return 0;
}
