#include "generator/spec/json_document.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>
#include <utility>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "generator/error.hpp"
#include "generator/text.hpp"
#include "runtime/model/manifest.hpp"

namespace ptxgen::generator {
namespace {

using nlohmann::json;

constexpr std::string_view kSpace = " \t\r\n";

/// One step of a JSON pointer, fit to print.
std::string pointer_step(std::string_view key) {
  if (model::is_identifier(key) && key.size() <= 64) return fmt::format("/{}", key);
  const std::string step = quote((json::json_pointer{} / std::string{key}).to_string());
  return step.substr(1, step.rfind('"') - 1);
}

[[noreturn]] void fail_at_pointer(std::string_view file, std::string_view pointer, std::string_view message) {
  throw InputError(fmt::format("{}: {}{}{}", file, pointer, pointer.empty() ? "" : ": ", message));
}

[[noreturn]] void fail_at_byte(std::string_view file, std::string_view text, std::size_t at, std::string_view message) {
  const std::string_view before = text.substr(0, at);
  const std::size_t line_start = before.rfind('\n') + 1;
  throw InputError(fmt::format("{}: line {}, column {}: {}", file, std::ranges::count(before, '\n') + 1,
                               before.size() - line_start + 1, message));
}

/// The parser takes a NUL for the end of the text, and has no useful words for these cases.
void check_encoding(std::string_view text, std::string_view file) {
  if (text.find_first_not_of(kSpace) == std::string_view::npos) {
    fail_at_pointer(file, "", R"(the file is empty; a spec looks like {"kernels": [...]})");
  }
  const std::size_t nul = text.find('\0');
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF") || nul < 2) {
    fail_at_pointer(file, "", "the file is UTF-16, UTF-32 or not text; save it as UTF-8");
  }
  if (nul != std::string_view::npos) fail_at_byte(file, text, nul, "a NUL byte; a spec is UTF-8 text");
}

/// A pass over the text for what the parser would let through: it keeps the last of two equal keys, and nests freely.
class StructureCheck final : public json::json_sax_t {
 public:
  StructureCheck(std::string_view text, std::string_view file) : text_(text), file_(file) {}

  bool null() override { return end_value(); }
  bool boolean(bool) override { return end_value(); }
  bool number_integer(std::int64_t) override { return end_value(); }
  bool number_unsigned(std::uint64_t) override { return end_value(); }
  bool number_float(double, const std::string&) override { return end_value(); }
  bool string(std::string&) override { return end_value(); }
  bool binary(json::binary_t&) override { return end_value(); }
  bool start_object(std::size_t) override { return open(); }
  bool start_array(std::size_t) override { return open(); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(std::string& key) override {
    Level& level = levels_.back();
    const auto [stored, is_new] = level.keys.insert(key);
    level.key = &*stored;
    if (!is_new) fail_at_pointer(file_, pointer(), fmt::format("the key {} is repeated; keep one", quote(key)));
    return true;
  }

  bool parse_error(std::size_t bytes_read, const std::string&, const json::exception& error) override {
    const std::size_t at = std::min(std::max<std::size_t>(bytes_read, 1) - 1, text_.size());
    fail_at_byte(file_, text_, at, explain_syntax(at, error.what()));
  }

 private:
  struct Level {
    std::set<std::string> keys;
    const std::string* key = nullptr;  ///< Null in a list.
    std::size_t index = 0;
  };

  bool end_value() {
    if (++values_ > kMaxValues) {
      fail_at_pointer(file_, pointer(),
                      fmt::format("more than the limit of {} JSON values; split the file", kMaxValues));
    }
    if (!levels_.empty()) ++levels_.back().index;
    return true;
  }

  bool open() {
    if (levels_.size() == kMaxNesting) {
      fail_at_pointer(file_, pointer(), fmt::format("nested more than {} levels deep", kMaxNesting));
    }
    levels_.emplace_back();
    return true;
  }

  bool close() {
    levels_.pop_back();
    return end_value();
  }

  std::string pointer() const {
    std::string pointer;
    for (const Level& level : levels_)
      pointer += level.key ? pointer_step(*level.key) : fmt::format("/{}", level.index);
    return pointer;
  }

  std::string explain_syntax(std::size_t at, std::string_view what) const {
    if (at == text_.size()) return "the text ends too soon; look for an open quote, comment or bracket";
    if (what.find("ill-formed UTF-8") != std::string_view::npos) return "this is not UTF-8; save the file as UTF-8";

    const std::string_view rest = text_.substr(at);
    const std::size_t previous = text_.substr(0, at).find_last_not_of(kSpace);
    const bool follows_comma = previous != std::string_view::npos && text_[previous] == ',';
    if (follows_comma && (rest.starts_with('}') || rest.starts_with(']'))) {
      return fmt::format("a trailing comma; remove the comma before this '{}'", rest.front());
    }
    if (rest.starts_with('\'') || rest.starts_with("\u201C") || rest.starts_with("\u201D")) {
      return "the wrong kind of quote; JSON takes plain double quotes (\")";
    }
    if (rest.starts_with("\u00A0")) return "a no-break space; replace it with a plain one";

    // The library's text is "[id] place - cause; last read: 'any amount of input'; expected token".
    const std::size_t dash = what.find(" - ");
    std::string_view cause = what.substr(dash == std::string_view::npos ? what.find("] ") + 2 : dash + 3);
    cause = cause.substr(0, std::min<std::size_t>(cause.find("; last read"), 120));
    return fmt::format("not valid JSON at {}: {}", quote(rest.substr(0, rest.find_first_of("\r\n"))), cause);
  }

  std::string_view text_;
  std::string_view file_;
  std::vector<Level> levels_;
  int values_ = 0;
};

}  // namespace

JsonNode::JsonNode(const json& value, std::string_view file, std::string pointer)
    : value_(&value), file_(file), pointer_(std::move(pointer)) {}

bool JsonNode::is_object() const { return value_->is_object(); }
bool JsonNode::is_string() const { return value_->is_string(); }
bool JsonNode::is_null() const { return value_->is_null(); }

std::int64_t JsonNode::integer(std::int64_t min, std::int64_t max) const {
  const std::string expected = min == max ? fmt::to_string(min) : fmt::format("a whole number from {} to {}", min, max);
  if (value_->is_string()) fail_type(expected + ", without quotes");
  if (!value_->is_number()) fail_type(expected);
  // Every limit is below 2^53, so a double decides exactly.
  const double number = value_->get<double>();
  if (number != std::floor(number) || number < static_cast<double>(min) || number > static_cast<double>(max)) {
    fail_type(expected);
  }
  return static_cast<std::int64_t>(number);
}

const std::string& JsonNode::string() const {
  if (!value_->is_string()) fail_type("a string");
  return value_->get_ref<const std::string&>();
}

bool JsonNode::boolean() const {
  if (!value_->is_boolean()) fail_type("true or false, without quotes");
  return value_->get<bool>();
}

float JsonNode::positive_float() const {
  using Limits = std::numeric_limits<float>;
  const double number = value_->is_number() ? value_->get<double>() : 0;
  if (number < Limits::min() || number > Limits::max()) fail_type("a positive number in the normal range of an f32");
  return static_cast<float>(number);
}

std::size_t JsonNode::size() const {
  if (!value_->is_array()) fail_type("a list in [ ]");
  return value_->size();
}

JsonNode JsonNode::operator[](std::size_t index) const {
  return {value_->at(index), file_, fmt::format("{}/{}", pointer_, index)};
}

std::vector<std::string_view> JsonNode::keys() const {
  if (!is_object()) fail_type("an object in { }");
  std::vector<std::string_view> keys;
  for (const auto& member : value_->get_ref<const json::object_t&>()) keys.emplace_back(member.first);
  return keys;
}

std::optional<JsonNode> JsonNode::find(std::string_view key) const {
  if (!is_object()) fail_type("an object in { }");
  const auto member = value_->find(key);
  if (member == value_->end()) return std::nullopt;
  return JsonNode{*member, file_, pointer_ + pointer_step(key)};
}

void JsonNode::fail(std::string_view message) const { fail_at_pointer(file_, pointer_, message); }

void JsonNode::fail_type(std::string_view expected) const {
  const std::string found = value_->is_object()   ? "an object"
                            : value_->is_array()  ? "a list"
                            : value_->is_string() ? "the string " + quote(string())
                                                  : value_->dump();
  fail(fmt::format("found {}; expected {}", found, expected));
}

JsonDocument::JsonDocument(std::string_view text, std::string file) : file_(std::move(file)) {
  constexpr bool kIgnoreComments = true;
  check_encoding(text, file_);
  StructureCheck check{text, file_};
  json::sax_parse(text, &check, json::input_format_t::json, /*strict=*/true, kIgnoreComments);
  root_ = std::make_unique<json>(json::parse(text, nullptr, /*allow_exceptions=*/true, kIgnoreComments));
}

JsonDocument::~JsonDocument() = default;

JsonNode JsonDocument::root() const { return {*root_, file_, ""}; }

}  // namespace ptxgen::generator
