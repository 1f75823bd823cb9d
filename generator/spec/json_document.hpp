// JSON that people type: lenient about form, strict about meaning, with errors that say where.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ptxgen::generator {

/// As an f32. The shortest spelling of the largest one is a little above that, but below this.
inline constexpr double kRoundsToInfinity = 0x1.FFFFFFp127;

inline constexpr int kMaxNesting = 64;

/// Bounds the memory of a document, which can be 60 times its text.
inline constexpr int kMaxValues = 4'000'000;

/// The most items that the list under one key of the root may have.
struct ListLimit {
  std::string_view key;
  std::size_t items;
};

struct JsonValue;
struct JsonValues;

/// A value that knows its file and its JSON pointer. An accessor throws InputError if the value is of another type.
class JsonNode {
 public:
  JsonNode(const JsonValues& values, const JsonValue& value) : values_(&values), value_(&value) {}

  std::string pointer() const;
  bool is_object() const;
  bool is_list() const;
  bool is_string() const;
  bool is_null() const;

  /// Also takes a whole number that is written as 4096.0.
  std::int64_t integer(std::int64_t min, std::int64_t max) const;
  std::string_view string() const;
  bool boolean() const;

  float finite_float() const;
  /// A number that rounds to a positive, normal f32.
  float positive_float() const;

  /// A list's length and items.
  std::size_t size() const;
  JsonNode operator[](std::size_t index) const;

  /// An object's keys and members.
  std::vector<std::string_view> keys() const;
  std::optional<JsonNode> find(std::string_view key) const;

  [[noreturn]] void fail(std::string_view message) const;
  [[noreturn]] void fail_type(std::string_view expected) const;

 private:
  const JsonValues* values_;
  const JsonValue* value_;
};

/// Accepts a byte-order mark and comments. Refuses a repeated key, and what exceeds any of those limits.
class JsonDocument {
 public:
  JsonDocument(std::string_view text, std::string file, const std::optional<ListLimit>& limit = std::nullopt);
  JsonDocument(const JsonDocument&) = delete;
  JsonDocument& operator=(const JsonDocument&) = delete;
  ~JsonDocument();

  JsonNode root() const;

 private:
  std::unique_ptr<JsonValues> values_;
};

}  // namespace ptxgen::generator
