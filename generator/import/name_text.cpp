#include "generator/import/name_text.hpp"

#include <algorithm>
#include <cstdint>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace ptxgen::generator {
namespace {

using OnBadBytes = nlohmann::json::error_handler_t;

std::string dump_string(std::string_view bytes, OnBadBytes handler) {
  return nlohmann::json(bytes).dump(-1, ' ', /*ensure_ascii=*/true, handler);
}

bool is_ascii(char c) { return static_cast<std::uint8_t>(c) < 0x80; }

bool is_digit(char c) { return c >= '0' && c <= '9'; }

std::size_t leading_digits(std::string_view text) { return std::ranges::find_if_not(text, is_digit) - text.begin(); }

}  // namespace

std::string as_utf8(std::string_view bytes) {
  if (std::ranges::all_of(bytes, is_ascii) ||
      dump_string(bytes, OnBadBytes::ignore) == dump_string(bytes, OnBadBytes::replace)) {
    return std::string{bytes};
  }
  std::string text;
  for (const char c : bytes)
    text += is_ascii(c) ? std::string{c} : fmt::format("\\x{:02x}", static_cast<std::uint8_t>(c));
  return text;
}

std::string json_string(std::string_view text) { return dump_string(text, OnBadBytes::replace); }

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

bool is_among(std::string_view word, Words words) { return std::ranges::count(words, word) != 0; }

bool contains_any(std::string_view text, Words parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return text.find(part) != std::string_view::npos; });
}

std::string_view without_ending(std::string_view text, Words endings) {
  for (const std::string_view ending : endings) {
    if (text.ends_with(ending)) return text.substr(0, text.size() - ending.size());
  }
  return text;
}

std::string_view last_word(std::string_view name) { return name.substr(name.rfind('.') + 1); }

std::vector<std::string_view> split_words(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> words;
  for (std::size_t end = 0, start = 0; (start = text.find_first_not_of(separators, end)) != std::string_view::npos;) {
    end = text.find_first_of(separators, start);
    words.push_back(text.substr(start, end - start));
  }
  return words;
}

}  // namespace ptxgen::generator
