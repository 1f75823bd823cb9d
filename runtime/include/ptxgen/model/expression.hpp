#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace ptxgen::model {

/// A size that is given at launch.
struct Variable {
  std::string name;
  std::int64_t min = 0;
  std::int64_t max = 0;
  std::int64_t multiple_of = 1;
};

inline constexpr std::string_view kSmCount = "sm_count";

/// What the names in an expression stand for: `values[i]` is the value of `variables[i]`.
struct Scope {
  std::span<const Variable> variables;
  std::span<const std::int64_t> values;
  std::optional<std::int64_t> sm_count;
};

/// Divide and Remainder truncate towards zero, as in C. CeilDivide rounds towards positive infinity.
enum class Operator : std::uint8_t { Add, Subtract, Multiply, Divide, Remainder, CeilDivide, Min, Max, AtMost };

/// As in manifests: "+", "ceil_div".
std::string_view name_of(Operator op);
std::optional<Operator> find_operator(std::string_view name);

/// Throws on overflow and on division by zero.
std::int64_t checked(Operator op, std::int64_t a, std::int64_t b);

/// Checked 64-bit arithmetic over a kernel's launch variables and `sm_count`. Immutable, and cheap to copy.
/// Operations on constants fold, as do identities such as `x * 1`. Truth values are 0 and 1.
class Expr {
 public:
  Expr(std::int64_t value = 0);
  static Expr variable(std::string name);
  static Expr sm_count();
  static Expr apply(Operator op, const Expr& a, const Expr& b);

  struct Operation;

  /// An expression is exactly one of these three.
  std::optional<std::int64_t> constant() const;
  const std::string* name() const;
  const Operation* operation() const;

  /// Throws on overflow, on division by zero, and for a name that `scope` lacks.
  std::int64_t evaluate(const Scope& scope) const;

  /// Infix text for people, such as `ceil_div(m, 16) * 4`.
  std::string text() const;

  struct Node;

 private:
  std::int64_t value_ = 0;
  std::shared_ptr<const Node> node_;  ///< Null for a constant.
};

struct Expr::Operation {
  Operator op;
  Expr left;
  Expr right;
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

/// With what `replace` gives for each name in its place.
Expr substituted(const Expr& expr, const std::function<Expr(const Expr& name)>& replace);

}  // namespace ptxgen::model
