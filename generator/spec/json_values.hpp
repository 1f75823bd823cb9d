// Parses JSON into flat arrays. nlohmann/json takes seconds over the largest specs, and can take a gigabyte to word an
// error, but a spec beyond a limit must be refused at once.
#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "generator/spec/json_document.hpp"

namespace ptxgen::generator {

struct JsonValue {
  enum class Kind : std::uint8_t { Null, Boolean, Number, String, List, Object };

  struct Range {
    std::uint32_t first = 0;
    std::uint32_t size = 0;
  };

  const JsonValue* parent = nullptr;
  double number = 0;  ///< For a boolean, 0 or 1.
  Range key;          ///< In `texts`. An item of a list has its index as `first`.
  Range contents;     ///< In `children`, or for a string in `texts`.
  Kind kind = Kind::Null;
};

struct JsonValues {
  std::string file;
  std::deque<JsonValue> values;  ///< The root is first.
  std::vector<const JsonValue*> children;
  std::string texts;  ///< Of every key and string, unescaped.

  std::string_view text_of(JsonValue::Range range) const { return {texts.data() + range.first, range.size}; }
  std::string_view key_of(const JsonValue& member) const { return text_of(member.key); }
  std::span<const JsonValue* const> children_of(const JsonValue& value) const {
    return std::span{children}.subspan(value.contents.first, value.contents.size);
  }

  std::string pointer_to(const JsonValue& value) const;
  [[noreturn]] void fail(const JsonValue& value, std::string_view message) const;
};

/// Fills in all but `file`, or throws InputError.
void parse_json_values(std::string_view text, const std::optional<ListLimit>& limit, JsonValues& parsed);

}  // namespace ptxgen::generator
