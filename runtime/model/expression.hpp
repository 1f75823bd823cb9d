#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace ptxgen::model {

/// Checked 64-bit arithmetic over a kernel's launch variables and `sm_count`. Immutable, and cheap to copy.
/// Operations on constants fold, as do identities such as `x * 1`. Truth values are 0 and 1.
class Expr {
 public:
  Expr(std::int64_t value = 0);
  static Expr variable(std::string name);
  static Expr sm_count();

  std::optional<std::int64_t> constant() const;

  /// Infix text for people, such as `ceil_div(m, 16) * 4`.
  std::string text() const;

  struct Node;

 private:
  std::shared_ptr<const Node> node_;
};

Expr operator+(const Expr& a, const Expr& b);
Expr operator-(const Expr& a, const Expr& b);
Expr operator*(const Expr& a, const Expr& b);
Expr operator/(const Expr& a, const Expr& b);
Expr operator%(const Expr& a, const Expr& b);
Expr ceil_div(const Expr& a, const Expr& b);
Expr min(const Expr& a, const Expr& b);
Expr max(const Expr& a, const Expr& b);
Expr at_most(const Expr& a, const Expr& b);

}  // namespace ptxgen::model
