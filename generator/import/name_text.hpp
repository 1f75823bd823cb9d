// Takes a model's names apart, and makes them safe for a spec and a terminal, since they may hold any bytes.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace ptxgen::generator {

/// If the bytes are not UTF-8, each that is not ASCII becomes the four characters `\xNN`.
std::string as_utf8(std::string_view bytes);

/// In quotes, and in printable ASCII.
std::string json_string(std::string_view text);

/// As a spec has it, but cut short if no real model has a name so long.
std::string shown(std::string_view name);

/// Orders runs of digits by their length first, so that layer 2 comes before layer 10.
bool natural_less(std::string_view a, std::string_view b);

using Words = std::initializer_list<std::string_view>;

bool is_among(std::string_view word, Words words);
bool contains_any(std::string_view text, Words parts);

/// Without the first of these endings that it has.
std::string_view without_ending(std::string_view text, Words endings);

/// What follows the last dot.
std::string_view last_word(std::string_view name);

/// The runs between any of these characters.
std::vector<std::string_view> split_words(std::string_view text, std::string_view separators);

}  // namespace ptxgen::generator
