#include "generator/spec/json_document.hpp"

#include <cmath>
#include <limits>
#include <stdexcept>
#include <utility>

#include <fmt/format.h>

#include "generator/spec/json_values.hpp"
#include "generator/text.hpp"

namespace ptxgen::generator {

std::string JsonNode::pointer() const { return values_->pointer_to(*value_); }

bool JsonNode::is_object() const { return value_->kind == JsonValue::Kind::Object; }
bool JsonNode::is_list() const { return value_->kind == JsonValue::Kind::List; }
bool JsonNode::is_string() const { return value_->kind == JsonValue::Kind::String; }
bool JsonNode::is_null() const { return value_->kind == JsonValue::Kind::Null; }

std::int64_t JsonNode::integer(std::int64_t min, std::int64_t max) const {
  // Every limit is below 2^53, so a double decides exactly.
  const double number = value_->number;
  const bool is_whole = value_->kind == JsonValue::Kind::Number && number == std::floor(number);
  if (is_whole && number >= static_cast<double>(min) && number <= static_cast<double>(max)) {
    return static_cast<std::int64_t>(number);
  }
  const std::string expected = min == max ? fmt::to_string(min) : fmt::format("a whole number from {} to {}", min, max);
  if (is_string()) fail_type(expected + ", without quotes");
  fail_type(is_whole && min < max && number > static_cast<double>(max) ? expected + ", the limit" : expected);
}

std::string_view JsonNode::string() const {
  if (!is_string()) fail_type("a string");
  return values_->text_of(value_->contents);
}

bool JsonNode::boolean() const {
  if (is_string()) fail_type("true or false, without quotes");
  if (value_->kind != JsonValue::Kind::Boolean) fail_type("true or false");
  return value_->number != 0;
}

float JsonNode::positive_float() const {
  using Limits = std::numeric_limits<float>;
  if (is_string()) fail_type("a positive number, without quotes");
  const double number = value_->kind == JsonValue::Kind::Number ? value_->number : 0;
  if (number < Limits::min() || number > Limits::max()) fail_type("a positive number in the normal range of an f32");
  return static_cast<float>(number);
}

std::size_t JsonNode::size() const {
  if (!is_list()) fail_type("a list in [ ]");
  return value_->contents.size;
}

JsonNode JsonNode::operator[](std::size_t index) const {
  if (index >= size()) throw std::out_of_range(fmt::format("{} has no item {}", pointer(), index));
  return {*values_, *values_->children_of(*value_)[index]};
}

std::vector<std::string_view> JsonNode::keys() const {
  if (!is_object()) fail_type("an object in { }");
  std::vector<std::string_view> keys;
  keys.reserve(value_->contents.size);
  for (const JsonValue* member : values_->children_of(*value_)) keys.push_back(values_->key_of(*member));
  return keys;
}

std::optional<JsonNode> JsonNode::find(std::string_view key) const {
  if (!is_object()) fail_type("an object in { }");
  for (const JsonValue* member : values_->children_of(*value_)) {
    if (values_->key_of(*member) == key) return JsonNode{*values_, *member};
  }
  return std::nullopt;
}

void JsonNode::fail(std::string_view message) const { values_->fail(*value_, message); }

void JsonNode::fail_type(std::string_view expected) const {
  using enum JsonValue::Kind;
  const std::string found = value_->kind == Object    ? "an object"
                            : value_->kind == List    ? "a list"
                            : value_->kind == String  ? "the string " + quote(string())
                            : value_->kind == Number  ? fmt::to_string(value_->number)
                            : value_->kind == Boolean ? fmt::to_string(boolean())
                                                      : "null";
  fail(fmt::format("found {}; expected {}", found, expected));
}

JsonDocument::JsonDocument(std::string_view text, std::string file, const std::optional<ListLimit>& limit)
    : values_(std::make_unique<JsonValues>()) {
  values_->file = std::move(file);
  parse_json_values(text, limit, *values_);
}

JsonDocument::~JsonDocument() = default;

JsonNode JsonDocument::root() const { return {*values_, values_->values.front()}; }

}  // namespace ptxgen::generator
