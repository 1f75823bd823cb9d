// The syntax of an einsum equation, and all that can be checked without shapes.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace ptxgen::generator {

inline constexpr std::size_t kMostEinsumInputs = 256;

/// The subscripts of one operand.
struct Term {
  static constexpr char kEllipsis = '.';

  std::string labels;  ///< Letters, and at most one kEllipsis.

  bool has(char label) const { return labels.find(label) != std::string::npos; }
  std::size_t letters() const { return labels.size() - (has(kEllipsis) ? 1 : 0); }
  std::string text() const;
};

struct Equation {
  std::vector<Term> inputs;
  /// Its letters differ, and each is in some input. Where the text has no arrow: the ellipsis, then the letters that
  /// occur once, in ASCII order.
  Term output;

  /// Without spaces, and with the output spelled out.
  std::string text() const;
};

/// Throws EinsumError, naming the character at fault.
Equation parse_equation(std::string_view text);

}  // namespace ptxgen::generator
