#include "generator/spec/json_document.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <deque>
#include <limits>
#include <stdexcept>
#include <utility>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "generator/error.hpp"
#include "generator/spec/json_syntax.hpp"
#include "generator/text.hpp"
#include "runtime/model/manifest.hpp"

namespace ptxgen::generator {

/// Unlike a nlohmann::json, it knows its place, and an object keeps its keys in order at no cost for each.
struct JsonValue {
  enum class Kind : std::uint8_t { Null, Boolean, Number, String, List, Object };

  Kind kind = Kind::Null;
  double number = 0;  ///< For a boolean, 0 or 1.
  std::string text;
  std::vector<const JsonValue*> children;
  const JsonValue* parent = nullptr;
  std::string key;  ///< In a list, the index.
};

struct JsonValues {
  std::string file;
  std::deque<JsonValue> values;  ///< The root is first.
};

namespace {

using Kind = JsonValue::Kind;

/// One step of a JSON pointer, fit to print.
std::string pointer_step(std::string_view key) {
  constexpr std::size_t kLongest = 64;
  if (key.size() <= kLongest && model::is_identifier(key)) return fmt::format("/{}", key);
  std::string step = "/";
  for (const char c : key.substr(0, kLongest)) step += c == '~' ? "~0" : c == '/' ? "~1" : std::string{c};
  step = quote(step);
  return step.substr(1, step.rfind('"') - 1);
}

/// Takes the parser's events. It holds the text to its limits as they come, so the rest of one that exceeds them is
/// never parsed.
class Builder final : public nlohmann::json::json_sax_t {
 public:
  Builder(const JsonText& source, const std::optional<ListLimit>& limit, JsonValues& document)
      : source_(source), limit_(limit), document_(document) {}

  bool null() override { return add({Kind::Null}); }
  bool boolean(bool value) override { return add({Kind::Boolean, value ? 1.0 : 0.0}); }
  bool number_integer(std::int64_t value) override { return add({Kind::Number, static_cast<double>(value)}); }
  bool number_unsigned(std::uint64_t value) override { return add({Kind::Number, static_cast<double>(value)}); }
  bool string(std::string& text) override { return add({.kind = Kind::String, .text = text}); }
  bool binary(binary_t& /*bytes*/) override { throw std::logic_error("JSON text has no binary values"); }

  bool number_float(double value, const std::string& text) override {
    add({Kind::Number, value});
    if (value == 0 && text.find_first_of("123456789") < text.find_first_of("eE")) {
      fail(document_.values.back(), fmt::format("{} is beyond every limit, too near to 0", quote(text)));
    }
    return true;
  }

  bool key(std::string& text) override {
    key_ = text;
    return true;
  }

  bool start_array(std::size_t /*size*/) override { return open(Kind::List); }
  bool start_object(std::size_t /*size*/) override { return open(Kind::Object); }

  bool end_array() override {
    open_.pop_back();
    return true;
  }

  bool end_object() override {
    std::vector<const JsonValue*> members = open_.back()->children;
    std::ranges::sort(members, {}, &JsonValue::key);
    if (const auto repeat = std::ranges::adjacent_find(members, {}, &JsonValue::key); repeat != members.end()) {
      fail(**repeat, fmt::format("the key {} is repeated; keep one", quote((*repeat)->key)));
    }
    open_.pop_back();
    return true;
  }

  bool parse_error(std::size_t bytes_read, const std::string& token, const nlohmann::json::exception& error) override {
    using enum SyntaxError::Place;
    const auto place = open_.empty() ? Root : open_.back()->kind == Kind::List ? List : key_ ? AfterKey : Object;
    source_.fail({place, bytes_read, token, error.what()});
  }

 private:
  bool add(JsonValue fresh) {
    JsonValue& value = document_.values.emplace_back(std::move(fresh));
    if (!open_.empty()) {
      JsonValue& parent = *open_.back();
      if (is_limited(parent) && parent.children.size() == limit_->items) {
        fail(parent, fmt::format("more than the limit of {} {}; split the file", limit_->items, limit_->key));
      }
      value.parent = &parent;
      value.key = key_ ? *std::exchange(key_, std::nullopt) : std::to_string(parent.children.size());
      parent.children.push_back(&value);
    }
    if (document_.values.size() > kMaxValues) {
      fail(value, fmt::format("more than the limit of {} JSON values; split the file", kMaxValues));
    }
    return true;
  }

  bool open(Kind kind) {
    add({kind});
    open_.push_back(&document_.values.back());
    if (open_.size() > kMaxNesting) fail(*open_.back(), fmt::format("nested more than {} levels deep", kMaxNesting));
    return true;
  }

  bool is_limited(const JsonValue& parent) const {
    return limit_ && open_.size() == 2 && parent.kind == Kind::List && parent.key == limit_->key;
  }

  [[noreturn]] void fail(const JsonValue& value, std::string_view message) const {
    JsonNode{document_, value}.fail(message);
  }

  const JsonText& source_;
  std::optional<ListLimit> limit_;
  JsonValues& document_;
  std::vector<JsonValue*> open_;    ///< The lists and objects that have begun and not ended.
  std::optional<std::string> key_;  ///< Of the value that comes next.
};

}  // namespace

std::string JsonNode::pointer() const {
  return value_->parent ? JsonNode{*values_, *value_->parent}.pointer() + pointer_step(value_->key) : "";
}

bool JsonNode::is_object() const { return value_->kind == Kind::Object; }
bool JsonNode::is_list() const { return value_->kind == Kind::List; }
bool JsonNode::is_string() const { return value_->kind == Kind::String; }
bool JsonNode::is_null() const { return value_->kind == Kind::Null; }

std::int64_t JsonNode::integer(std::int64_t min, std::int64_t max) const {
  // Every limit is below 2^53, so a double decides exactly.
  const double number = value_->number;
  const bool is_whole = value_->kind == Kind::Number && number == std::floor(number);
  if (is_whole && number >= static_cast<double>(min) && number <= static_cast<double>(max)) {
    return static_cast<std::int64_t>(number);
  }
  const std::string expected = min == max ? fmt::to_string(min) : fmt::format("a whole number from {} to {}", min, max);
  if (is_string()) fail_type(expected + ", without quotes");
  fail_type(is_whole && min < max && number > static_cast<double>(max) ? expected + ", the limit" : expected);
}

std::string_view JsonNode::string() const {
  if (!is_string()) fail_type("a string");
  return value_->text;
}

bool JsonNode::boolean() const {
  if (is_string()) fail_type("true or false, without quotes");
  if (value_->kind != Kind::Boolean) fail_type("true or false");
  return value_->number != 0;
}

float JsonNode::finite_float() const {
  if (is_string()) fail_type("a number, without quotes");
  if (value_->kind != Kind::Number || !(std::abs(value_->number) < kRoundsToInfinity))
    fail_type("a number in the range of an f32");
  return static_cast<float>(std::clamp<double>(value_->number, -FLT_MAX, FLT_MAX));
}

float JsonNode::positive_float() const {
  using Limits = std::numeric_limits<float>;
  if (is_string()) fail_type("a positive number, without quotes");
  const double number = value_->kind == Kind::Number ? value_->number : 0;
  if (number < Limits::min() || number > Limits::max()) fail_type("a positive number in the normal range of an f32");
  return static_cast<float>(number);
}

std::size_t JsonNode::size() const {
  if (!is_list()) fail_type("a list in [ ]");
  return value_->children.size();
}

JsonNode JsonNode::operator[](std::size_t index) const {
  if (index >= size()) throw std::out_of_range(fmt::format("{} has no item {}", pointer(), index));
  return {*values_, *value_->children[index]};
}

std::vector<std::string_view> JsonNode::keys() const {
  if (!is_object()) fail_type("an object in { }");
  std::vector<std::string_view> keys;
  keys.reserve(value_->children.size());
  for (const JsonValue* member : value_->children) keys.emplace_back(member->key);
  return keys;
}

std::optional<JsonNode> JsonNode::find(std::string_view key) const {
  if (!is_object()) fail_type("an object in { }");
  for (const JsonValue* member : value_->children) {
    if (member->key == key) return JsonNode{*values_, *member};
  }
  return std::nullopt;
}

void JsonNode::fail(std::string_view message) const {
  throw InputError(fmt::format("{}: {}{}{}", values_->file, pointer(), value_->parent ? ": " : "", message));
}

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
  const JsonText source{text, values_->file};
  Builder builder{source, limit, *values_};
  nlohmann::json::sax_parse(source.plain(), &builder);
}

JsonDocument::~JsonDocument() = default;

JsonNode JsonDocument::root() const { return {*values_, values_->values.front()}; }

}  // namespace ptxgen::generator
