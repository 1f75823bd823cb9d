#include "generator/spec/json_values.hpp"

#include <algorithm>
#include <charconv>
#include <utility>

#include <fmt/format.h>

#include "generator/error.hpp"
#include "generator/spec/json_syntax.hpp"
#include "generator/text.hpp"
#include "runtime/model/manifest.hpp"

namespace ptxgen::generator {
namespace {

/// One step of a JSON pointer, fit to print.
std::string pointer_step(std::string_view key) {
  constexpr std::size_t kLongest = 64;
  if (key.size() <= kLongest && model::is_identifier(key)) return fmt::format("/{}", key);
  std::string step = "/";
  for (const char c : key.substr(0, kLongest)) step += c == '~' ? "~0" : c == '/' ? "~1" : std::string{c};
  step = quote(step);
  return step.substr(1, step.rfind('"') - 1);
}

/// Stricter than from_chars, which takes 007, 1. and inf.
bool is_json_number(std::string_view word) {
  const auto accept = [&](char c) {
    const bool found = word.starts_with(c);
    if (found) word.remove_prefix(1);
    return found;
  };
  const auto digits = [&] {
    const auto count = std::ranges::find_if_not(word, [](char c) { return JsonText::is_digit(c); }) - word.begin();
    word.remove_prefix(count);
    return count > 0;
  };
  accept('-');
  if (!accept('0') && !digits()) return false;
  if (accept('.') && !digits()) return false;
  if (!accept('e') && !accept('E')) return word.empty();
  if (!accept('-')) accept('+');
  return digits() && word.empty();
}

/// Holds the text to its limits as it goes, so that the rest of one that exceeds them is never read.
class ValueParser {
 public:
  ValueParser(const JsonText& source, const std::optional<ListLimit>& limit, JsonValues& parsed)
      : source_(source), text_(source.text()), limit_(limit), parsed_(parsed) {}

  void parse() {
    parsed_.texts.reserve(text_.size());
    read_value(parsed_.values.emplace_back(), 0);
    if (peek() != kEnd) fail_expecting(Expected::End);
  }

 private:
  using Kind = JsonValue::Kind;
  using Expected = JsonText::Expected;

  /// JsonText has seen to it that there is none in the text.
  static constexpr char kEnd = '\0';

  static JsonValue::Range range(std::size_t first, std::size_t size) {
    return {static_cast<std::uint32_t>(first), static_cast<std::uint32_t>(size)};
  }

  void read_value(JsonValue& value, int depth) {
    if (++count_ > kMaxValues) {
      parsed_.fail(value, fmt::format("more than the limit of {} JSON values; split the file", kMaxValues));
    }
    const char first = peek();
    if (first == '"') {
      value.kind = Kind::String;
      value.contents = read_string();
    } else if (first == '[' || first == '{') {
      if (depth == kMaxNesting) parsed_.fail(value, fmt::format("nested more than {} levels deep", kMaxNesting));
      value.kind = first == '[' ? Kind::List : Kind::Object;
      accept(first);
      read_children(value, depth + 1);
    } else {
      read_word(value);
    }
  }

  void read_children(JsonValue& parent, int depth) {
    const bool is_list = parent.kind == Kind::List;
    const char close = is_list ? ']' : '}';
    if (accept(close)) return;
    const bool is_limited =
        limit_ && is_list && depth == 2 && parent.parent->kind == Kind::Object && parsed_.key_of(parent) == limit_->key;
    const std::size_t first = pending_.size();
    do {
      const std::size_t index = pending_.size() - first;
      if (is_limited && index == limit_->items && peek() != close) {
        parsed_.fail(parent, fmt::format("more than the limit of {} {}; split the file", limit_->items, limit_->key));
      }
      JsonValue& child =
          parsed_.values.emplace_back(JsonValue{.parent = &parent, .key = is_list ? range(index, 0) : read_key()});
      pending_.push_back(&child);
      read_value(child, depth);
    } while (accept(','));
    if (!accept(close)) fail_expecting(Expected::Comma);

    const auto children = std::span{pending_}.subspan(first);
    parent.contents = range(parsed_.children.size(), children.size());
    parsed_.children.insert(parsed_.children.end(), children.begin(), children.end());
    pending_.resize(first);
  }

  JsonValue::Range read_key() {
    if (peek() != '"') fail_expecting(Expected::Key);
    const JsonValue::Range key = read_string();
    if (!accept(':')) fail_expecting(Expected::Colon);
    return key;
  }

  void read_word(JsonValue& value) {
    const std::string_view word = source_.word_at(at_);
    if (word == "true" || word == "false") {
      value.kind = Kind::Boolean;
      value.number = word == "true" ? 1 : 0;
    } else if (word != "null") {
      if (!is_json_number(word)) fail_expecting(Expected::Value);
      value.kind = Kind::Number;
      if (std::from_chars(word.begin(), word.end(), value.number).ec != std::errc{}) {
        source_.fail(at_, fmt::format("{} is beyond every limit, too large or too near to 0", quote(word)));
      }
    }
    previous_ = std::exchange(at_, at_ + word.size());
  }

  JsonValue::Range read_string() {
    const std::size_t first = parsed_.texts.size();
    const auto is_plain = [](unsigned char c) { return c >= ' ' && c < 0x80 && c != '"' && c != '\\'; };
    previous_ = at_++;
    while (true) {
      const std::size_t run = at_;
      for (skip(is_plain); static_cast<unsigned char>(current()) >= 0x80; skip(is_plain)) {
        const std::size_t bytes = source_.character_bytes(at_);
        if (bytes == 0) source_.fail_in_string(previous_, at_);
        at_ += bytes;
      }
      parsed_.texts += text_.substr(run, at_ - run);
      if (current() == '"') break;
      const std::size_t stop = at_;
      if (current() != '\\' || !read_escape()) source_.fail_in_string(previous_, stop);
    }
    ++at_;
    return range(first, parsed_.texts.size() - first);
  }

  bool read_escape() {
    if (const auto unit = read_utf16_unit()) {
      const bool is_pair = *unit >> 11 == 0xD800 >> 11;
      const std::uint32_t low = is_pair ? read_utf16_unit().value_or(0) : 0;
      if (is_pair && (*unit >= 0xDC00 || low >> 10 != 0xDC00 >> 10)) return false;
      append_utf8(parsed_.texts, is_pair ? 0x10000 + ((*unit & 0x3FF) << 10 | (low & 0x3FF)) : *unit);
      return true;
    }
    ++at_;
    const std::optional<char> meaning = unescaped_letter(current());
    if (!meaning) return false;
    parsed_.texts += *meaning;
    ++at_;
    return true;
  }

  std::optional<std::uint32_t> read_utf16_unit() {
    const std::string_view escape = text_.substr(at_, 6);
    std::uint32_t unit = 0;
    if (escape.size() < 6 || !escape.starts_with("\\u")) return std::nullopt;
    if (std::from_chars(escape.begin() + 2, escape.end(), unit, 16).ptr != escape.end()) return std::nullopt;
    at_ += escape.size();
    return unit;
  }

  char current() const { return at_ < text_.size() ? text_[at_] : kEnd; }

  void skip(const auto& wanted) { at_ = std::find_if_not(text_.begin() + at_, text_.end(), wanted) - text_.begin(); }

  /// Moves past white space and whole comments, and gives the character there.
  char peek() {
    const auto is_space = [](char c) { return JsonText::is_space(c); };
    for (skip(is_space); current() == '/'; skip(is_space)) {
      const std::string_view rest = text_.substr(at_);
      if (rest.starts_with("//")) {
        skip([](char c) { return !JsonText::is_line_end(c); });
        continue;
      }
      if (!rest.starts_with("/*")) break;
      const auto close =
          std::adjacent_find(rest.begin() + 2, rest.end(), [](char a, char b) { return a == '*' && b == '/'; });
      if (close == rest.end()) break;
      at_ += close + 2 - rest.begin();
    }
    return current();
  }

  bool accept(char wanted) {
    if (peek() != wanted) return false;
    previous_ = at_++;
    return true;
  }

  [[noreturn]] void fail_expecting(Expected expected) const {
    source_.fail_at_token(std::min(previous_, at_), at_, expected);
  }

  const JsonText& source_;
  std::string_view text_;
  std::optional<ListLimit> limit_;
  JsonValues& parsed_;
  std::size_t at_ = 0;
  std::size_t previous_ = std::string_view::npos;  ///< Where the latest token starts.
  std::vector<const JsonValue*> pending_;          ///< The children so far of every open list and object.
  int count_ = 0;
};

void check_keys_differ(const JsonValues& parsed) {
  std::vector<std::pair<std::size_t, const JsonValue*>> members;
  const auto key = [&](const auto& member) { return std::pair{member.first, parsed.key_of(*member.second)}; };
  for (const JsonValue& value : parsed.values) {
    if (value.kind != JsonValue::Kind::Object) continue;
    members.clear();
    for (const JsonValue* member : parsed.children_of(value)) {
      members.emplace_back(std::hash<std::string_view>{}(parsed.key_of(*member)), member);
    }
    // By hash first, which spares a large object most comparisons of text.
    std::ranges::sort(members, [&](const auto& a, const auto& b) {
      return a.first != b.first ? a.first < b.first : key(a) < key(b);
    });
    const auto repeat = std::ranges::adjacent_find(members, {}, key);
    if (repeat == members.end()) continue;
    parsed.fail(*repeat->second, fmt::format("the key {} is repeated; keep one", quote(key(*repeat).second)));
  }
}

}  // namespace

std::string JsonValues::pointer_to(const JsonValue& value) const {
  if (!value.parent) return "";
  const bool in_list = value.parent->kind == JsonValue::Kind::List;
  return pointer_to(*value.parent) + (in_list ? fmt::format("/{}", value.key.first) : pointer_step(key_of(value)));
}

void JsonValues::fail(const JsonValue& value, std::string_view message) const {
  throw InputError(fmt::format("{}: {}{}{}", file, pointer_to(value), value.parent ? ": " : "", message));
}

void parse_json_values(std::string_view text, const std::optional<ListLimit>& limit, JsonValues& parsed) {
  const JsonText source{text, parsed.file};
  ValueParser{source, limit, parsed}.parse();
  check_keys_differ(parsed);
}

}  // namespace ptxgen::generator
