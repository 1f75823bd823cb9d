#include "generator/einsum/equation.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "emitters/einsum/problem.hpp"
#include "generator/einsum/error.hpp"
#include "generator/text.hpp"

namespace ptxgen::generator {
namespace {

using emitters::kMostEinsumInputs;
using emitters::kMostEinsumRank;

bool starts_letter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || static_cast<unsigned char>(c) >= 0xC0;
}

/// In UTF-8.
bool starts_character(char c) { return (static_cast<unsigned char>(c) & 0xC0) != 0x80; }

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text) {}

  Equation parse() {
    Equation equation;
    do {
      if (equation.inputs.size() == kMostEinsumInputs) {
        fail(fmt::format("this comma starts input {}, and the limit is {}; contract them in several kernels",
                         kMostEinsumInputs + 1, kMostEinsumInputs));
      }
      equation.inputs.push_back(term(Side::Input));
    } while (accept(","));
    equation.output = accept("->") ? term(Side::Output) : implicit_output();
    if (!at_end()) fail_unexpected();
    return equation;
  }

 private:
  enum class Side : bool { Input, Output };

  /// Also moves to the start of the next token.
  bool at_end() {
    token_ = next_ = std::min(text_.find_first_not_of(' ', next_), text_.size());
    return next_ == text_.size();
  }

  /// Spaces count for nothing even within a token.
  bool accept(std::string_view token) {
    if (at_end()) return false;
    std::size_t at = next_;
    for (const char c : token) {
      at = text_.find_first_not_of(' ', at);
      if (at == std::string_view::npos || text_[at] != c) return false;
      ++at;
    }
    next_ = at;
    return true;
  }

  Term term(Side side) {
    Term term;
    int letters = 0;
    while (!at_end()) {
      std::string label{Term::kEllipsis};
      if (accept(Term::kEllipsis)) {
        if (term.has(Term::kEllipsis)) fail("a term has at most one ellipsis; give the other axes letters");
      } else if (starts_letter(text_[next_])) {
        label = take_letter();
        if (++letters > kMostEinsumRank)
          fail(fmt::format("a term has more labels than the limit of {} axes", kMostEinsumRank));
        if (side == Side::Output) check_output_letter(term, label);
      } else {
        break;
      }
      if (side == Side::Input) ++uses_[label];
      term.labels.push_back(std::move(label));
    }
    return term;
  }

  std::string_view take_letter() {
    next_ = std::ranges::find_if(text_.substr(next_ + 1), starts_character) - text_.begin();
    return text_.substr(token_, next_ - token_);
  }

  void check_output_letter(const Term& output, const std::string& label) const {
    if (!uses_.contains(label)) fail(fmt::format("the output's label '{}' is in no input, so it has no extent", label));
    if (output.has(label)) fail(fmt::format("the output repeats the label '{}'; name each of its axes once", label));
  }

  Term implicit_output() const {
    static_assert(Term::kEllipsis < "A", "the ellipsis sorts first");
    Term output;
    for (const auto& [label, uses] : uses_) {
      if (uses == 1 || label == Term::kEllipsis) output.labels.push_back(label);
    }
    if (const auto letters = std::ssize(output.labels) - output.has(Term::kEllipsis); letters > kMostEinsumRank)
      fail(fmt::format("the output would have {} labels; the limit is {} axes", letters, kMostEinsumRank));
    return output;
  }

  [[noreturn]] void fail_unexpected() {
    if (accept("->")) fail("a second arrow; an equation has one output");
    const char c = text_[token_];
    if (c == ',') fail("a comma after the arrow; an equation has one output");
    if (c == '.') fail("a dot outside an ellipsis, which is exactly three dots");
    if (c == '-' || c == '>') fail("half an arrow; write \"->\"");
    fail(fmt::format("{} is no label; use the letters a to z and A to Z, or characters beyond ASCII",
                     quote(text_.substr(token_, 1))));
  }

  [[noreturn]] void fail(std::string_view message) const {
    const auto before = std::ranges::count_if(text_.substr(0, token_), starts_character);
    throw EinsumError(fmt::format("character {} of {}: {}", before + 1, quote(text_), message));
  }

  std::string_view text_;
  std::size_t next_ = 0;
  std::size_t token_ = 0;            ///< Where the latest token starts.
  std::map<std::string, int> uses_;  ///< In the inputs. UTF-8 sorts as its code points do.
};

}  // namespace

std::string Term::text() const { return fmt::to_string(fmt::join(labels, "")); }

std::string Equation::text() const {
  std::vector<std::string> terms(inputs.size());
  std::ranges::transform(inputs, terms.begin(), &Term::text);
  return fmt::format("{}->{}", fmt::join(terms, ","), output.text());
}

Equation parse_equation(std::string_view text) { return Parser{text}.parse(); }

}  // namespace ptxgen::generator
