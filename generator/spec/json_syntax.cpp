#include "generator/spec/json_syntax.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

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

enum class Expected : std::uint8_t { Value, Key, Colon, Comma, End };

/// In the order of Expected.
constexpr auto kExpectations = std::to_array<std::string_view>(
    {"a value", "a key in double quotes", "a colon", "a comma or the closing bracket", "the end of the file"});

constexpr std::string_view kLineEnds = "\n\r";
constexpr std::string_view kSpaces = " \t\n\r";
/// A word is what stands without quotes: a number, `true`, or a mistake.
constexpr std::string_view kWordEnds = " ,:\"/[]{}";

bool is_any_of(char c, std::string_view set) { return set.find(c) != std::string_view::npos; }
bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_beyond_ascii(char c) { return static_cast<unsigned char>(c) >= 0x80; }
bool continues_character(char c) { return (static_cast<unsigned char>(c) & 0xC0) == 0x80; }

/// A comment that is never closed stays, for the parser to refuse.
std::string with_only_spaces(std::string_view text) {
  std::string plain{text};
  bool in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::string_view rest = text.substr(at);
    if (rest.front() == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (rest.front() == '\\') ++at;
    } else if (is_any_of(rest.front(), kSpaces)) {
      plain[at] = ' ';
    } else if (rest.starts_with("//") || rest.starts_with("/*")) {
      const bool is_block = rest[1] == '*';
      const std::size_t end = is_block ? rest.find("*/", 2) : std::min(rest.find_first_of(kLineEnds), rest.size());
      if (end == std::string_view::npos) break;
      const std::size_t bytes = is_block ? end + 2 : end;
      plain.replace(at, bytes, bytes, ' ');
      at += bytes - 1;
    }
  }
  return plain;
}

/// `previous` is the last character of the token before, or a space if there is none.
Expected expected_after(char previous, SyntaxError::Place place) {
  using enum SyntaxError::Place;
  if (place == Root) return previous == ' ' ? Expected::Value : Expected::End;
  if (previous == ':') return Expected::Value;
  if (place == AfterKey) return Expected::Colon;
  if (!is_any_of(previous, ",[{")) return Expected::Comma;
  return place == List ? Expected::Value : Expected::Key;
}

std::string explain_word(std::string_view word, Expected expected) {
  if (expected == Expected::Key) return fmt::format("the key {} needs double quotes", quote(word));
  if (is_digit(word.front()) || is_any_of(word.front(), "-+.")) {
    return fmt::format("{} is not a JSON number; write it as 4096 or 7.5", quote(word));
  }
  return fmt::format("{} is not valid JSON; put text in double quotes, and true, false and null in lower case",
                     quote(word));
}

}  // namespace

JsonText::JsonText(std::string_view text, std::string_view file) : text_(text), file_(file) {
  if (text_.starts_with(kByteOrderMark)) text_.remove_prefix(kByteOrderMark.size());
  if (text_.find_first_not_of(kSpaces) == std::string_view::npos) {
    throw InputError(fmt::format(
        R"({}: the file is empty; a spec looks like {{"kernels": [...]}}, and a tuning file can be removed)", file));
  }
  const std::size_t nul = text_.find('\0');
  if (text_.starts_with("\xFF\xFE") || text_.starts_with("\xFE\xFF") || nul < 2) {
    throw InputError(fmt::format("{}: the file is UTF-16, UTF-32 or not text; save it as UTF-8", file));
  }
  if (nul != std::string_view::npos) fail(nul, "a NUL byte; save the file as UTF-8 text");
  plain_ = with_only_spaces(text_);
}

void JsonText::fail(const SyntaxError& error) const {
  // The rest of the message quotes the text.
  const std::string_view reason = error.message.substr(0, error.message.find("; last read"));
  const auto says = [&](std::string_view words) { return reason.find(words) != std::string_view::npos; };
  const std::size_t last = std::min(error.bytes_read - 1, text_.size());
  if (says("invalid string")) fail_in_string(last, reason);
  if (says("number overflow")) {
    fail(error.bytes_read - error.last_token.size(), fmt::format("{} is beyond every limit", quote(error.last_token)));
  }
  if (says("unexpected string")) fail_at_token(error.bytes_read - error.last_token.size(), error.place);

  // The parser stops within a word that it refuses, or just after it.
  const bool blames_word = !is_any_of(plain_[last], kWordEnds) ? last < text_.size() || says("- invalid")
                                                               : says("- invalid") && plain_[last] != '/';
  fail_at_token(blames_word && last > 0 ? plain_.find_last_of(kWordEnds, last - 1) + 1 : last, error.place);
}

void JsonText::fail(std::size_t at, std::string_view message) const {
  std::size_t line = 1, column = 1;
  for (std::size_t i = 0; i < at; ++i) {
    if (!is_any_of(text_[i], kLineEnds)) {
      column += continues_character(text_[i]) ? 0 : 1;
    } else if (!text_.substr(i).starts_with("\r\n")) {
      ++line;
      column = 1;
    }
  }
  throw InputError(fmt::format("{}: line {}, column {}: {}", file_, line, column, message));
}

void JsonText::fail_in_string(std::size_t at, std::string_view reason) const {
  if (reason.find("UTF-8") != std::string_view::npos) fail(at - (is_beyond_ascii(plain_[at]) ? 0 : 1), kNotUtf8);
  if (at == text_.size() || is_any_of(text_[at], kLineEnds)) {
    check_quotes(text_.rfind('"', at), at);
    fail(at, at == text_.size() ? kEndsTooSoon : "a string is open at the end of its line; add the missing quote");
  }
  if (reason.find("control character") != std::string_view::npos) {
    fail(at, R"(a tab or other control character; write \t or remove it)");
  }
  fail(text_.rfind('\\', at), R"(a lone backslash or a bad escape; write \\ for a backslash)");
}

void JsonText::fail_at_token(std::size_t at, SyntaxError::Place place) const {
  const std::string_view before = std::string_view{plain_}.substr(0, at), rest = std::string_view{plain_}.substr(at);
  const std::string_view word = rest.substr(0, rest.find_first_of(kWordEnds));
  const std::size_t previous_at = before.find_last_not_of(' ');
  const char previous = previous_at == std::string_view::npos ? ' ' : before[previous_at];
  const Expected expected = expected_after(previous, place);

  // A string that a typographic quote should have closed runs on to the next one, whose text then stands bare.
  const bool touches_string = before.ends_with('"');
  if (touches_string) check_quotes(before.rfind('"', at - 2), at);
  if (rest.empty()) fail(at, kEndsTooSoon);
  for (const auto& [start, cause] : kSlipsByStart) {
    if (rest.starts_with(start)) fail(at, cause);
  }
  const std::size_t foreign = std::ranges::find_if(word, is_beyond_ascii) - word.begin();
  if (foreign < word.size()) fail_at_character(at + foreign);

  const char first = rest.front();
  if (previous == ',' && is_any_of(first, "}]")) {
    fail(at, fmt::format("a trailing comma; remove the comma before this '{}'", first));
  }
  if (expected == Expected::Key && is_digit(first) && before.ends_with(',') && is_digit(before[at - 2])) {
    fail(at, "a comma in a number; write it as 4096 or 7.5");
  }
  if (expected == Expected::Comma && is_digit(first) && is_digit(previous)) {
    fail(at, "a space in a number, or a missing comma; write 4096 for 4 096");
  }
  if (expected == Expected::Comma && is_any_of(first, "\"{[")) fail(at, "a comma is missing before this");
  if (!word.empty() && touches_string) fail(at, "text that touches a string; look for a missing quote before it");
  if (!word.empty() && (expected == Expected::Value || expected == Expected::Key)) {
    fail(at, explain_word(word, expected));
  }
  const std::string_view line = text_.substr(at, text_.find_first_of(kLineEnds, at) - at);
  fail(at, fmt::format("not valid JSON at {}; expected {}", quote(line), kExpectations[static_cast<int>(expected)]));
}

void JsonText::check_quotes(std::size_t first, std::size_t end) const {
  for (std::size_t at = first; at < end; ++at) {
    const auto is_here = [&](std::string_view mark) { return text_.substr(at).starts_with(mark); };
    if (is_beyond_ascii(text_[at]) && std::ranges::any_of(kTypographicQuotes, is_here)) fail(at, kWrongQuote);
  }
}

void JsonText::fail_at_character(std::size_t at) const {
  const auto first = text_.begin() + static_cast<std::ptrdiff_t>(at);
  const std::string_view character{first, std::find_if_not(first + 1, text_.end(), continues_character)};
  if (!nlohmann::json::accept(fmt::format("\"{}\"", character))) fail(at, kNotUtf8);
  check_quotes(at, at + 1);
  if (character == "\u00A0") fail(at, "a no-break space; replace it with a plain one");
  if (character == kByteOrderMark) fail(at, "a byte-order mark after the start of the file; remove it");
  fail(at, fmt::format("{} is not ASCII, and may stand only in a string; retype or remove it", quote(character)));
}

}  // namespace ptxgen::generator
