// The syntax of an einsum equation, and all that can be checked without shapes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace ptxgen::generator {

/// The subscripts of one operand.
struct Term {
  static constexpr std::string_view kEllipsis = "...";

  /// Letters, and at most one kEllipsis. Any character beyond ASCII counts as a letter, and is kept in UTF-8.
  std::vector<std::string> labels;

  bool has(std::string_view label) const { return std::ranges::find(labels, label) != labels.end(); }
  std::size_t letters() const { return labels.size() - (has(kEllipsis) ? 1 : 0); }
  std::string text() const;
};

struct Equation {
  std::vector<Term> inputs;
  /// Its letters differ, and each is in some input. Where the text has no arrow: the ellipsis, then the letters that
  /// occur once, in the order of their code points.
  Term output;

  /// Without spaces, and with the output spelled out.
  std::string text() const;
};

/// Throws EinsumError, naming the character at fault.
Equation parse_equation(std::string_view text);

}  // namespace ptxgen::generator
