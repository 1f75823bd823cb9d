#include "generator/import/name_text.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include <fmt/format.h>

namespace ptxgen::generator {
namespace {

struct Character {
  std::uint32_t code = 0;
  std::size_t bytes = 0;  ///< 0 if the text does not start with UTF-8.
};

Character first_character(std::string_view text) {
  constexpr std::array<std::uint32_t, 5> kLeastCode{0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<std::uint8_t>(text[0]);
  if (lead < 0x80) return {lead, 1};
  const auto bytes = static_cast<std::size_t>(std::countl_one(lead));
  if (bytes < 2 || bytes > 4 || bytes > text.size()) return {};
  std::uint32_t code = lead & 0x7FU >> bytes;
  for (const char next : text.substr(1, bytes - 1)) {
    if ((next & 0xC0) != 0x80) return {};
    code = code << 6 | (next & 0x3F);
  }
  const bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
  return code < kLeastCode[bytes] || code > 0x10FFFF || is_surrogate ? Character{} : Character{code, bytes};
}

bool is_digit(char c) { return c >= '0' && c <= '9'; }

std::size_t leading_digits(std::string_view text) { return std::ranges::find_if_not(text, is_digit) - text.begin(); }

}  // namespace

std::string as_utf8(std::string_view bytes) {
  std::string text;
  text.reserve(bytes.size());
  while (!bytes.empty()) {
    const std::size_t size = first_character(bytes).bytes;
    if (size == 0) text += fmt::format("\\x{:02x}", static_cast<std::uint8_t>(bytes[0]));
    text += bytes.substr(0, size);
    bytes.remove_prefix(std::max<std::size_t>(size, 1));
  }
  return text;
}

std::string json_string(std::string_view bytes) {
  const std::string text = as_utf8(bytes);
  std::string json = "\"";
  for (std::string_view rest = text; !rest.empty();) {
    const auto [code, size] = first_character(rest);
    rest.remove_prefix(size);
    if (code == '"' || code == '\\') json += '\\';
    if (code >= ' ' && code <= '~') {
      json += static_cast<char>(code);
    } else if (code < 0x10000) {
      json += fmt::format("\\u{:04x}", code);
    } else {
      json += fmt::format("\\u{:04x}\\u{:04x}", 0xD800 + ((code - 0x10000) >> 10), 0xDC00 + (code & 0x3FF));
    }
  }
  return json + '"';
}

std::string shown(std::string_view name) {
  constexpr std::size_t kShown = 200;
  return json_string(name.substr(0, kShown)) + (name.size() > kShown ? "..." : "");
}

bool natural_less(std::string_view a, std::string_view b) {
  const std::size_t same = std::ranges::mismatch(a, b).in1 - a.begin();
  const bool within_number = same > 0 && is_digit(a[same - 1]);
  a.remove_prefix(same);
  b.remove_prefix(same);
  const std::size_t a_digits = leading_digits(a), b_digits = leading_digits(b);
  if (a_digits != b_digits && (within_number || (a_digits > 0 && b_digits > 0))) return a_digits < b_digits;
  return a < b;
}

bool matches(std::string_view pattern, std::string_view name) {
  std::size_t star = pattern.find('*');
  if (star == std::string_view::npos) return pattern == name;
  if (!name.starts_with(pattern.substr(0, star))) return false;
  // The earliest place for each piece leaves the most for those after it.
  for (std::size_t at = 0; at != std::string_view::npos; at = name.find(pattern.substr(0, star))) {
    name.remove_prefix(at + star);
    pattern.remove_prefix(star + 1);
    star = pattern.find('*');
    if (star == std::string_view::npos) return name.ends_with(pattern);
  }
  return false;
}

}  // namespace ptxgen::generator
