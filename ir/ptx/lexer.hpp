#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ptxgen::ptx {

/// A word (a name, directive, opcode or number), a quoted string, or one mark. Empty at the end of the text.
struct Token {
  std::string_view text;
  int line = 1;
  int column = 0;  ///< From 0.
};

/// Splits PTX into tokens, one ahead of its caller. Errors are InvalidPtx.
class Lexer {
 public:
  explicit Lexer(std::string_view text);

  const Token& peek() const { return token_; }
  Token take();
  bool accept(std::string_view text);
  void expect(std::string_view text);

  /// The line comments between the last token taken and the next, without their slashes.
  const std::vector<Token>& comments() const { return comments_; }

  /// Refuses the next token.
  [[noreturn]] void expected(std::string_view what) const;
  [[noreturn]] static void fail(int line, std::string_view cause);

 private:
  void scan();
  void skip_space_and_comments();
  Token consume(std::size_t length);

  std::string_view rest_;
  int line_ = 1;
  int column_ = 0;
  Token token_;
  std::vector<Token> comments_;
};

}  // namespace ptxgen::ptx
