#pragma once

#include <fstream>
#include <sstream>
#include <string>
#include <string_view>

#include <doctest/doctest.h>

#include "runtime/model/error.hpp"

namespace ptxgen::test {

inline constexpr const char* kFixture = "tests/runtime/fixtures/gather";
inline constexpr const char* kWindowFixture = "tests/runtime/fixtures/window";
inline constexpr const char* kPickFixture = "tests/runtime/fixtures/pick";

inline std::string fixture_file(const std::string& path, const char* fixture = kFixture) {
  std::ostringstream text;
  text << std::ifstream(fixture + ("/" + path)).rdbuf();
  REQUIRE_FALSE(text.str().empty());
  return text.str();
}

/// `text` with the first `from` changed.
inline std::string replaced(std::string text, std::string_view from, std::string_view to) {
  const std::size_t at = text.find(from);
  REQUIRE(at != std::string::npos);
  return text.replace(at, from.size(), to);
}

/// Checks that `action` throws an Error with this status, whose message has `words` in it.
template <class Action>
void check_refused(model::Status status, const std::string& words, Action action) {
  INFO("expected an error with: ", words);
  try {
    action();
    FAIL_CHECK("nothing was thrown");
  } catch (const model::Error& error) {
    const std::string message = error.what();
    INFO("got: ", message);
    CHECK(error.status() == status);
    CHECK(message.find(words) != std::string::npos);
  }
}

}  // namespace ptxgen::test

#define CHECK_REFUSED(status, words, ...) \
  ptxgen::test::check_refused(ptxgen::model::Status::status, words, [&] { static_cast<void>(__VA_ARGS__); })
