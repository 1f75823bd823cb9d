// Each case is run alone, and judged by the program's exit status.
#include "tests/skip.hpp"

#include <doctest/doctest.h>

TEST_CASE("after_a_pass") {
  CHECK(true);
  ptxgen::test::skip_program("as the test asks");
}

TEST_CASE("after_a_failure") {
  CHECK(false);
  ptxgen::test::skip_program("as the test asks");
}
