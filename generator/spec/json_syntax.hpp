// JSON as people type it: its encoding and its comments, and words for the slips that they make.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace ptxgen::generator {

/// What nlohmann/json says of a text that it refuses.
struct SyntaxError {
  /// What was being read.
  enum class Place : std::uint8_t { Root, List, Object, AfterKey };

  Place place = Place::Root;
  std::size_t bytes_read = 0;
  std::string_view last_token;
  std::string_view message;
};

/// A file's text, less its byte-order mark. Places in it are offsets.
class JsonText {
 public:
  /// Refuses a file that is empty or has a NUL byte, as UTF-16 does.
  JsonText(std::string_view text, std::string_view file);

  /// The text with spaces in place of its comments, tabs and line ends. To word an error, nlohmann/json copies all that
  /// it has read since the last string or number, with eight bytes for each line end, which could take gigabytes.
  const std::string& plain() const { return plain_; }

  /// Throws InputError with the likely cause, and with the line and the column as an editor counts them.
  [[noreturn]] void fail(const SyntaxError& error) const;

 private:
  [[noreturn]] void fail(std::size_t at, std::string_view message) const;
  [[noreturn]] void fail_in_string(std::size_t at, std::string_view reason) const;
  [[noreturn]] void fail_at_token(std::size_t at, SyntaxError::Place place) const;
  [[noreturn]] void fail_at_character(std::size_t at) const;
  void check_quotes(std::size_t first, std::size_t end) const;

  std::string_view text_;
  std::string_view file_;
  std::string plain_;
};

}  // namespace ptxgen::generator
