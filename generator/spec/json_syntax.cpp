#include "generator/spec/json_syntax.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <string>
#include <utility>

#include <fmt/format.h>

#include "generator/error.hpp"
#include "generator/text.hpp"

namespace ptxgen::generator {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::string_view kNotUtf8 = "this is not UTF-8; save the file as UTF-8";
constexpr std::string_view kWrongQuote = "the wrong kind of quote; JSON takes plain double quotes (\")";
constexpr std::string_view kEndsTooSoon = "the text ends too soon; look for an open quote, comment or bracket";

constexpr auto kTypographicQuotes =
    std::to_array<std::string_view>({"\u201C", "\u201D", "\u201E", "\u2018", "\u2019", "\u00AB", "\u00BB"});

/// What a token that starts so must be.
constexpr auto kSlipsByStart = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"'", kWrongQuote},
    {"/*", "a comment that is never closed; end it with */"},
    {"(", "a list stands in [ ], not in ( )"},
    {"#", "a comment starts with //, not with #"},
    {"<<<<<<<", "a merge conflict; resolve it"},
    {"```", "a Markdown code fence; remove it"},
    {"\\rtf", "the file is rich text; save it as plain text"},
    {"\x1A", "a DOS end-of-file mark (Ctrl-Z); remove it"},
});

/// In the order of JsonText::Expected.
constexpr auto kExpectations = std::to_array<std::string_view>(
    {"a value", "a key in double quotes", "a colon", "a comma or the closing bracket", "the end of the file"});

bool is_beyond_ascii(char c) { return static_cast<unsigned char>(c) >= 0x80; }
bool continues_character(char c) { return (static_cast<unsigned char>(c) & 0xC0) == 0x80; }

std::string explain_word(std::string_view word, JsonText::Expected expected) {
  const char first = word.front();
  if (expected == JsonText::Expected::Key) return fmt::format("the key {} needs double quotes", quote(word));
  if (JsonText::is_digit(first) || first == '-' || first == '+' || first == '.') {
    return fmt::format("{} is not a JSON number; write it as 4096 or 7.5", quote(word));
  }
  return fmt::format("{} is not valid JSON; put text in double quotes, and true, false and null in lower case",
                     quote(word));
}

}  // namespace

std::optional<char> unescaped_letter(char letter) {
  constexpr std::string_view kLetters = "\"\\/bfnrt", kMeanings = "\"\\/\b\f\n\r\t";
  const std::size_t at = kLetters.find(letter);
  return at == std::string_view::npos ? std::nullopt : std::optional{kMeanings[at]};
}

void append_utf8(std::string& text, std::uint32_t code) {
  const int more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>(more == 0 ? code : 0xFF80U >> more | code >> 6 * more);
  for (int i = more - 1; i >= 0; --i) text += static_cast<char>(0x80 | (code >> 6 * i & 0x3F));
}

JsonText::JsonText(std::string_view text, std::string_view file) : text_(text), file_(file) {
  if (text_.starts_with(kByteOrderMark)) text_.remove_prefix(kByteOrderMark.size());
  if (std::ranges::all_of(text_, [](char c) { return is_space(c); })) {
    throw InputError(fmt::format(
        R"({}: the file is empty; a spec looks like {{"kernels": [...]}}, and a tuning file can be removed)", file));
  }
  const std::size_t nul = text_.find('\0');
  if (text_.starts_with("\xFF\xFE") || text_.starts_with("\xFE\xFF") || nul < 2) {
    throw InputError(fmt::format("{}: the file is UTF-16, UTF-32 or not text; save it as UTF-8", file));
  }
  if (nul != std::string_view::npos) fail(nul, "a NUL byte; save the file as UTF-8 text");
}

std::string_view JsonText::word_at(std::size_t at) const {
  const std::string_view rest = text_.substr(at);
  const auto ends_word = [](char c) {
    return is_space(c) || c == ',' || c == ':' || c == '"' || c == '/' || c == '[' || c == ']' || c == '{' || c == '}';
  };
  return {rest.begin(), std::ranges::find_if(rest, ends_word)};
}

std::size_t JsonText::character_bytes(std::size_t at) const {
  constexpr auto kLeastCodes = std::to_array<char32_t>({0x80, 0x800, 0x10000});
  const auto lead = static_cast<unsigned char>(text_[at]);
  const std::size_t bytes = std::countl_one(lead);
  if (bytes == 0) return 1;
  if (bytes < 2 || bytes > 4 || bytes > text_.size() - at) return 0;
  char32_t code = lead & 0x7FU >> bytes;
  for (const char c : text_.substr(at + 1, bytes - 1)) {
    if (!continues_character(c)) return 0;
    code = code << 6 | (c & 0x3F);
  }
  const bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
  return code >= kLeastCodes[bytes - 2] && code <= 0x10FFFF && !is_surrogate ? bytes : 0;
}

void JsonText::fail(std::size_t at, std::string_view message) const {
  std::size_t line = 1, column = 1;
  for (std::size_t i = 0; i < at; ++i) {
    if (!is_line_end(text_[i])) {
      column += continues_character(text_[i]) ? 0 : 1;
    } else if (!text_.substr(i).starts_with("\r\n")) {
      ++line;
      column = 1;
    }
  }
  throw InputError(fmt::format("{}: line {}, column {}: {}", file_, line, column, message));
}

void JsonText::fail_at_token(std::size_t previous, std::size_t at, Expected expected) const {
  const std::string_view rest = text_.substr(at), word = word_at(at);
  // A string that a typographic quote should have closed runs on to the next one, whose text then stands bare.
  if (previous < at && text_[at - 1] == '"') check_quotes(previous, at);
  if (rest.empty()) fail(at, kEndsTooSoon);
  for (const auto& [start, cause] : kSlipsByStart) {
    if (rest.starts_with(start)) fail(at, cause);
  }
  const std::size_t foreign = std::ranges::find_if(word, is_beyond_ascii) - word.begin();
  if (foreign < word.size()) fail_at_character(at + foreign);

  const char first = rest.front();
  if (previous < at && text_[previous] == ',' && (first == '}' || first == ']')) {
    fail(at, fmt::format("a trailing comma; remove the comma before this '{}'", first));
  }
  if (expected == Expected::Key && is_digit(first) && text_[at - 1] == ',' && is_digit(text_[at - 2])) {
    fail(at, "a comma in a number; write it as 4096 or 7.5");
  }
  if (expected == Expected::Comma && is_digit(first) && is_digit(text_[previous])) {
    fail(at, "a space in a number, or a missing comma; write 4096 for 4 096");
  }
  if (expected == Expected::Comma && (first == '"' || first == '{' || first == '[')) {
    fail(at, "a comma is missing before this");
  }
  if (!word.empty() && previous < at && text_[at - 1] == '"') {
    fail(at, "text that touches a string; look for a missing quote before it");
  }
  if (!word.empty() && (expected == Expected::Value || expected == Expected::Key)) {
    fail(at, explain_word(word, expected));
  }
  const std::string_view line{rest.begin(), std::ranges::find_if(rest, is_line_end)};
  fail(at, fmt::format("not valid JSON at {}; expected {}", quote(line), kExpectations[static_cast<int>(expected)]));
}

void JsonText::fail_in_string(std::size_t start, std::size_t at) const {
  if (at == text_.size() || is_line_end(text_[at])) {
    check_quotes(start, at);
    fail(at, at == text_.size() ? kEndsTooSoon : "a string is open at the end of its line; add the missing quote");
  }
  if (text_[at] == '\\') fail(at, R"(a lone backslash or a bad escape; write \\ for a backslash)");
  fail(at, is_beyond_ascii(text_[at]) ? kNotUtf8 : R"(a tab or other control character; write \t or remove it)");
}

void JsonText::check_quotes(std::size_t first, std::size_t end) const {
  for (std::size_t at = first; at < end; ++at) {
    const auto is_here = [&](std::string_view mark) { return text_.substr(at).starts_with(mark); };
    if (is_beyond_ascii(text_[at]) && std::ranges::any_of(kTypographicQuotes, is_here)) fail(at, kWrongQuote);
  }
}

void JsonText::fail_at_character(std::size_t at) const {
  const std::string_view character = text_.substr(at, character_bytes(at));
  if (character.empty()) fail(at, kNotUtf8);
  check_quotes(at, at + 1);
  if (character == "\u00A0") fail(at, "a no-break space; replace it with a plain one");
  if (character == kByteOrderMark) fail(at, "a byte-order mark after the start of the file; remove it");
  fail(at, fmt::format("{} is not ASCII, and may stand only in a string; retype or remove it", quote(character)));
}

}  // namespace ptxgen::generator
