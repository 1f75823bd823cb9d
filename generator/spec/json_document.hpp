// JSON that people type: lenient about form, strict about meaning, with errors that say where.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json_fwd.hpp>

namespace ptxgen::generator {

inline constexpr int kMaxNesting = 64;

/// Bounds the memory of a document, which can be 30 times its text.
inline constexpr int kMaxValues = 4'000'000;

/// A value that knows its file and its JSON pointer. An accessor throws InputError if the value is of another type.
class JsonNode {
 public:
  JsonNode(const nlohmann::json& value, std::string_view file, std::string pointer);

  const std::string& pointer() const { return pointer_; }
  bool is_object() const;
  bool is_string() const;
  bool is_null() const;

  /// Also takes a whole number that is written as 4096.0.
  std::int64_t integer(std::int64_t min, std::int64_t max) const;
  const std::string& string() const;
  bool boolean() const;

  /// A number that rounds to a positive, normal f32.
  float positive_float() const;

  /// A list's length and items.
  std::size_t size() const;
  JsonNode operator[](std::size_t index) const;

  /// An object's keys and members.
  std::vector<std::string_view> keys() const;
  std::optional<JsonNode> find(std::string_view key) const;

  [[noreturn]] void fail(std::string_view message) const;

 private:
  [[noreturn]] void fail_type(std::string_view expected) const;

  const nlohmann::json* value_;
  std::string_view file_;
  std::string pointer_;
};

/// Accepts a byte-order mark and comments. Refuses a repeated key, and what exceeds those two limits.
class JsonDocument {
 public:
  JsonDocument(std::string_view text, std::string file);
  JsonDocument(const JsonDocument&) = delete;
  JsonDocument& operator=(const JsonDocument&) = delete;
  ~JsonDocument();

  JsonNode root() const;

 private:
  std::string file_;
  std::unique_ptr<nlohmann::json> root_;
};

}  // namespace ptxgen::generator
