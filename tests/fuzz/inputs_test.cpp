// The fuzzer's saved inputs. Those whose names begin with "bad" must be refused, and the others accepted.
#include <doctest/doctest.h>

#include "tests/fuzz/parsers.hpp"
#include "tests/scratch.hpp"

using namespace ptxgen::test;

TEST_CASE("each parser accepts or refuses its saved inputs, and survives their truncation") {
  for (const Parser& parser : parsers()) {
    int accepted = 0;
    for (const auto& file : std::filesystem::directory_iterator{"tests/fuzz/inputs/" + std::string{parser.name}}) {
      INFO(file.path().string());
      const std::string input = contents_of_file(file);
      const bool is_bad = file.path().filename().string().starts_with("bad");
      CHECK(parser.accepts(input) != is_bad);
      accepted += is_bad ? 0 : 1;
      for (std::size_t length = 0; length < input.size(); length += 1 + input.size() / 50)
        CHECK_NOTHROW(parser.accepts(input.substr(0, length)));
    }
    CHECK(accepted > 0);
  }
}
