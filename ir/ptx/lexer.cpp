#include "ir/ptx/lexer.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "ir/ptx/verifier.hpp"

namespace ptxgen::ptx {
namespace {

bool is_word_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' || c == '$' ||
         c == '%' || c == '.';
}

/// Two colons join the parts of a qualifier, as in `.shared::cta`; one ends a label.
std::size_t word_length(std::string_view text) {
  std::size_t length = 0;
  while (length < text.size()) {
    if (is_word_character(text[length])) {
      length += 1;
    } else if (text.substr(length).starts_with("::")) {
      length += 2;
    } else {
      break;
    }
  }
  return length;
}

}  // namespace

Lexer::Lexer(std::string_view text) : rest_{text} { scan(); }

Token Lexer::take() {
  const Token taken = token_;
  scan();
  return taken;
}

bool Lexer::accept(std::string_view text) {
  if (token_.text != text) return false;
  scan();
  return true;
}

void Lexer::expect(std::string_view text) {
  if (!accept(text)) expected(fmt::format("'{}'", text));
}

void Lexer::expected(std::string_view what) const {
  if (token_.text.empty()) fail(token_.line, fmt::format("expected {}, but the text ends", what));
  fail(token_.line, fmt::format("expected {}, not '{}'", what, token_.text.substr(0, 100)));
}

void Lexer::fail(int line, std::string_view cause) { throw InvalidPtx{fmt::format("line {}: {}", line, cause)}; }

void Lexer::scan() {
  skip_space_and_comments();
  if (rest_.starts_with('"')) {
    const std::size_t end = rest_.find('"', 1);
    if (end == std::string_view::npos) fail(line_, "the string is never closed");
    token_ = consume(end + 1);
  } else {
    token_ = consume(std::max<std::size_t>(word_length(rest_), 1));
  }
}

void Lexer::skip_space_and_comments() {
  comments_.clear();
  while (true) {
    consume(rest_.find_first_not_of(" \t\r\n"));
    if (rest_.starts_with("//")) {
      Token comment = consume(rest_.find_first_of("\r\n"));
      comment.text.remove_prefix(comment.text.starts_with("// ") ? 3 : 2);
      comments_.push_back(comment);
    } else if (rest_.starts_with("/*")) {
      const std::size_t end = rest_.find("*/", 2);
      if (end == std::string_view::npos) fail(line_, "the comment is never closed");
      consume(end + 2);
    } else {
      return;
    }
  }
}

Token Lexer::consume(std::size_t length) {
  const Token token{rest_.substr(0, length), line_, column_};
  for (const char c : token.text) {
    if (static_cast<unsigned char>(c) > '~') fail(line_, "PTX must be ASCII, even in comments");
    line_ += c == '\n' ? 1 : 0;
    column_ = c == '\n' ? 0 : column_ + 1;
  }
  rest_.remove_prefix(token.text.size());
  return token;
}

}  // namespace ptxgen::ptx
