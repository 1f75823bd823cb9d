#include "generator/import/json_stream.hpp"

#include <charconv>

#include <fmt/format.h>

#include "generator/import/name_text.hpp"
#include "generator/spec/json_document.hpp"
#include "generator/spec/json_syntax.hpp"

namespace ptxgen::generator {
namespace {

/// Words are numbers, `true`, `false` and `null`, and the `NaN` and `Infinity` that Python writes.
bool is_in_word(char c) {
  return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '-' || c == '+' || c == '.';
}

template <class Number, class... Base>
bool parse(std::string_view word, Number& number, Base... base) {
  const auto [end, error] = std::from_chars(word.begin(), word.end(), number, base...);
  return error == std::errc{} && end == word.end();
}

}  // namespace

void JsonStream::read(ModelFile& file, const std::function<void(JsonStream&, const std::string&)>& read_member) {
  JsonStream json{file};
  json.object([&](const std::string& key) { read_member(json, key); });
  while (!file.at_end()) {
    if (!JsonText::is_space(file.get()))
      file.fail_here("the header goes on after its JSON object; the file is damaged");
  }
}

void JsonStream::object(const std::function<void(const std::string&)>& read_member) {
  for (bool more = enter('{', '}'); more; more = go_on('}')) {
    const std::string key = string();
    expect(':');
    read_member(key);
  }
}

void JsonStream::list(const std::function<void()>& read_item) {
  for (bool more = enter('[', ']'); more; more = go_on(']')) read_item();
}

std::string JsonStream::string() {
  std::string text;
  scan_string(&text);
  return text;
}

std::uint64_t JsonStream::whole_number() {
  std::string word;
  scan_word(&word);
  std::uint64_t value = 0;
  if (!parse(word, value)) file_.fail_here(fmt::format("found {}; expected a whole number below 2^64", shown(word)));
  return value;
}

double JsonStream::number() {
  std::string word;
  scan_word(&word);
  double value = 0;
  if (!parse(word, value)) file_.fail_here(fmt::format("found {}; expected a number", shown(word)));
  return value;
}

bool JsonStream::boolean() {
  std::string word;
  scan_word(&word);
  if (word != "true" && word != "false") file_.fail_here(fmt::format("found {}; expected true or false", shown(word)));
  return word == "true";
}

void JsonStream::skip() {
  switch (next()) {
    case '"':
      return scan_string(nullptr);
    case '[':
      for (bool more = enter('[', ']'); more; more = go_on(']')) skip();
      return;
    case '{':
      for (bool more = enter('{', '}'); more; more = go_on('}')) {
        scan_string(nullptr);
        expect(':');
        skip();
      }
      return;
    default:
      return scan_word(nullptr);
  }
}

char JsonStream::next() {
  while (JsonText::is_space(file_.peek())) file_.get();
  return file_.peek();
}

void JsonStream::expect(char wanted) {
  if (const char found = next(); found != wanted) {
    file_.fail_here(fmt::format("found {} where the JSON needs '{}'", shown({&found, 1}), wanted));
  }
  file_.get();
}

/// This and `go_on` tell whether an item follows.
bool JsonStream::enter(char open, char close) {
  expect(open);
  if (++depth_ > kMaxNesting) file_.fail_here(fmt::format("nested more than {} levels deep", kMaxNesting));
  return next() != close || go_on(close);
}

bool JsonStream::go_on(char close) {
  const bool more = next() == ',';
  expect(more ? ',' : close);
  if (!more) --depth_;
  return more;
}

void JsonStream::scan_string(std::string* text) {
  expect('"');
  std::uint32_t previous = 0;
  for (char c = file_.get(); c != '"'; c = file_.get()) {
    if (static_cast<std::uint8_t>(c) < ' ') file_.fail_here("a JSON string holds a control character");
    std::uint32_t code = c == '\\' ? escaped_code() : 0;
    if (!text) continue;
    if (previous >> 10 == 0xD800 >> 10 && code >> 10 == 0xDC00 >> 10) {
      // A pair of surrogates, of which the first is already there as three bytes.
      text->resize(text->size() - 3);
      code = 0x10000 + ((previous & 0x3FF) << 10 | (code & 0x3FF));
    }
    previous = code;
    c == '\\' ? append_utf8(*text, code) : text->push_back(c);
    if (text->size() > kMaxNameBytes) file_.fail_here(fmt::format("a name is longer than {} bytes", kMaxNameBytes));
  }
}

void JsonStream::scan_word(std::string* text) {
  constexpr std::size_t kLongestNumber = 64;
  if (const char found = next(); !is_in_word(found)) {
    file_.fail_here(fmt::format("found {} where the JSON needs a {}", shown({&found, 1}), text ? "number" : "value"));
  }
  for (std::size_t length = 0; is_in_word(file_.peek()); ++length) {
    if (length == kLongestNumber) file_.fail_here(fmt::format("a number has more than {} digits", kLongestNumber));
    const char c = file_.get();
    if (text) *text += c;
  }
}

/// What follows a backslash.
std::uint32_t JsonStream::escaped_code() {
  const char letter = file_.get();
  if (const std::optional<char> meaning = unescaped_letter(letter)) return *meaning;
  std::uint32_t code = 0;
  if (letter != 'u' || !parse(std::string{file_.get(), file_.get(), file_.get(), file_.get()}, code, 16)) {
    file_.fail_here("a JSON string holds a bad escape");
  }
  return code;
}

}  // namespace ptxgen::generator
