#include <algorithm>

#include <doctest/doctest.h>

#include "generator/c/c_pair.hpp"
#include "generator/c/interface.hpp"
#include "generator/error.hpp"

namespace ptxgen::generator {
namespace {

TEST_CASE("any spec's name gives a C identifier") {
  CHECK(c::prefix_of("llama-3.1 q4") == "llama_3_1_q4");
  CHECK(c::prefix_of("7b") == "spec_7b");
  CHECK(c::prefix_of("\xC3\xA9t\xC3\xA9") == "spec___t__");
}

TEST_CASE("a header that would hide the driver's is refused") { CHECK_THROWS_AS(c_pair_paths("CUDA"), InputError); }

TEST_CASE("the pair is ASCII, and known as ours, whatever the spec is called") {
  for (const char* stem : {"model", "mod\xC3\xA8le", "a\"b"}) {
    for (const BundleFile& file : print_c_pair(stem, {}, {})) {
      CHECK(is_c_pair_text(file.contents));
      CHECK(std::ranges::all_of(file.contents, [](char next) { return next == '\n' || (next >= ' ' && next <= '~'); }));
      CHECK(file.contents.find("a\"b") == std::string::npos);
    }
  }
  CHECK_FALSE(is_c_pair_text("/* My own header. */"));
}

}  // namespace
}  // namespace ptxgen::generator
