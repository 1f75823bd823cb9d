// JSON as text: its encoding, and words for the slips that people make in it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace ptxgen::generator {

/// What a backslash and this letter stand for, unless they are a bad escape or start a \u one.
std::optional<char> unescaped_letter(char letter);
void append_utf8(std::string& text, std::uint32_t code);

/// A file's text, less its byte-order mark. Places in it are offsets.
class JsonText {
 public:
  enum class Expected : std::uint8_t { Value, Key, Colon, Comma, End };

  /// Refuses a file that is empty or has a NUL byte, as UTF-16 does.
  JsonText(std::string_view text, std::string_view file);

  std::string_view text() const { return text_; }

  static bool is_space(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }
  static bool is_line_end(char c) { return c == '\n' || c == '\r'; }
  static bool is_digit(char c) { return c >= '0' && c <= '9'; }

  /// What stands there without quotes: a number, `true`, a mistake, or nothing.
  std::string_view word_at(std::size_t at) const;

  /// The bytes of the character there, or 0 if it is not UTF-8.
  std::size_t character_bytes(std::size_t at) const;

  // These throw InputError, with the line and the column as an editor counts them.

  [[noreturn]] void fail(std::size_t at, std::string_view message) const;

  /// `previous` is where the token before starts, or is `at` if there is none.
  [[noreturn]] void fail_at_token(std::size_t previous, std::size_t at, Expected expected) const;
  [[noreturn]] void fail_in_string(std::size_t start, std::size_t at) const;

 private:
  void check_quotes(std::size_t first, std::size_t end) const;
  [[noreturn]] void fail_at_character(std::size_t at) const;

  std::string_view text_;
  std::string_view file_;
};

}  // namespace ptxgen::generator
