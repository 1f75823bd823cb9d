#include "ptxgen/model/expression.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <variant>

#include "runtime/model/fail.hpp"

namespace ptxgen::model {

struct Expr::Node {
  std::variant<std::string, Operation> content;
};

namespace {

struct OperatorInfo {
  std::string_view name;
  int precedence;  ///< 0 for one that is written as a call.
};

// In the order of Operator.
constexpr auto kOperators = std::to_array<OperatorInfo>(
    {{"+", 2}, {"-", 2}, {"*", 3}, {"/", 3}, {"%", 3}, {"ceil_div", 0}, {"min", 0}, {"max", 0}, {"<=", 1}});

const OperatorInfo& info(Operator op) { return kOperators.at(static_cast<std::size_t>(op)); }

std::optional<std::int64_t> divide(Operator op, std::int64_t a, std::int64_t b) {
  if (b == 0) fail(Status::InvalidArgument, "{} is divided by zero", a);
  if (b == -1 && a == std::numeric_limits<std::int64_t>::min()) return std::nullopt;
  if (op == Operator::Remainder) return a % b;
  const bool round_up = op == Operator::CeilDivide && a % b != 0 && (a < 0) == (b < 0);
  return a / b + (round_up ? 1 : 0);
}

std::optional<std::int64_t> compute(Operator op, std::int64_t a, std::int64_t b) {
  std::int64_t result = 0;
  switch (op) {
    case Operator::Add:
      return __builtin_add_overflow(a, b, &result) ? std::nullopt : std::optional(result);
    case Operator::Subtract:
      return __builtin_sub_overflow(a, b, &result) ? std::nullopt : std::optional(result);
    case Operator::Multiply:
      return __builtin_mul_overflow(a, b, &result) ? std::nullopt : std::optional(result);
    case Operator::Divide:
    case Operator::Remainder:
    case Operator::CeilDivide:
      return divide(op, a, b);
    case Operator::Min:
      return std::min(a, b);
    case Operator::Max:
      return std::max(a, b);
    case Operator::AtMost:
      return a <= b ? 1 : 0;
  }
  return std::nullopt;
}

std::optional<Expr> fold_identity(Operator op, const Expr& a, const Expr& b) {
  const auto left = a.constant();
  const auto right = b.constant();
  switch (op) {
    case Operator::Add:
      if (left == 0) return b;
      [[fallthrough]];
    case Operator::Subtract:
      if (right == 0) return a;
      break;
    case Operator::Multiply:
      if (left == 0 || right == 0) return Expr(0);
      if (left == 1) return b;
      [[fallthrough]];
    case Operator::Divide:
    case Operator::CeilDivide:
      if (right == 1) return a;
      break;
    case Operator::Remainder:
      if (right == 1) return Expr(0);
      break;
    default:
      break;
  }
  return std::nullopt;
}

/// `expr` as an operand, in parentheses if it binds less tightly than `precedence`.
std::string operand_text(const Expr& expr, int precedence) {
  const int own = expr.operation() ? info(expr.operation()->op).precedence : 0;
  return own != 0 && own < precedence ? "(" + expr.text() + ")" : expr.text();
}

}  // namespace

std::string_view name_of(Operator op) { return info(op).name; }

std::optional<Operator> find_operator(std::string_view name) {
  const auto found = std::ranges::find(kOperators, name, &OperatorInfo::name);
  if (found == kOperators.end()) return std::nullopt;
  return static_cast<Operator>(found - kOperators.begin());
}

std::int64_t checked(Operator op, std::int64_t a, std::int64_t b) {
  const auto result = compute(op, a, b);
  if (!result) fail(Status::InvalidArgument, "{} {} {} overflows 64 bits", a, name_of(op), b);
  return *result;
}

Expr::Expr(std::int64_t value) : value_(value) {}

Expr Expr::variable(std::string name) {
  Expr result;
  result.node_ = std::make_shared<const Node>(Node{std::move(name)});
  return result;
}

Expr Expr::sm_count() { return variable(std::string(kSmCount)); }

Expr Expr::apply(Operator op, const Expr& a, const Expr& b) {
  if (!a.node_ && !b.node_) return checked(op, a.value_, b.value_);
  if (auto folded = fold_identity(op, a, b)) return *std::move(folded);
  Expr result;
  result.node_ = std::make_shared<const Node>(Node{Operation{op, a, b}});
  return result;
}

std::optional<std::int64_t> Expr::constant() const { return node_ ? std::nullopt : std::optional(value_); }

const std::string* Expr::name() const { return node_ ? std::get_if<std::string>(&node_->content) : nullptr; }

const Expr::Operation* Expr::operation() const { return node_ ? std::get_if<Operation>(&node_->content) : nullptr; }

std::int64_t Expr::evaluate(const Scope& scope) const {
  if (!node_) return value_;
  if (const Operation* node = operation()) {
    const std::int64_t left = node->left.evaluate(scope);
    return checked(node->op, left, node->right.evaluate(scope));
  }
  for (std::size_t i = 0; i < std::min(scope.variables.size(), scope.values.size()); ++i) {
    if (scope.variables[i].name == *name()) return scope.values[i];
  }
  if (*name() == kSmCount && scope.sm_count) return *scope.sm_count;
  fail(Status::InvalidArgument, "'{}' has no value", *name());
}

std::string Expr::text() const {
  if (!node_) return std::to_string(value_);
  if (name()) return *name();
  const auto& [op, left, right] = *operation();
  const auto [symbol, precedence] = info(op);
  if (precedence == 0) return fmt::format("{}({}, {})", symbol, left.text(), right.text());
  return fmt::format("{} {} {}", operand_text(left, precedence), symbol, operand_text(right, precedence + 1));
}

Expr operator+(const Expr& a, const Expr& b) { return Expr::apply(Operator::Add, a, b); }
Expr operator-(const Expr& a, const Expr& b) { return Expr::apply(Operator::Subtract, a, b); }
Expr operator*(const Expr& a, const Expr& b) { return Expr::apply(Operator::Multiply, a, b); }
Expr operator/(const Expr& a, const Expr& b) { return Expr::apply(Operator::Divide, a, b); }
Expr operator%(const Expr& a, const Expr& b) { return Expr::apply(Operator::Remainder, a, b); }
Expr ceil_div(const Expr& a, const Expr& b) { return Expr::apply(Operator::CeilDivide, a, b); }
Expr min(const Expr& a, const Expr& b) { return Expr::apply(Operator::Min, a, b); }
Expr max(const Expr& a, const Expr& b) { return Expr::apply(Operator::Max, a, b); }
Expr at_most(const Expr& a, const Expr& b) { return Expr::apply(Operator::AtMost, a, b); }

Expr substituted(const Expr& expr, const std::function<Expr(const Expr&)>& replace) {
  if (const Expr::Operation* node = expr.operation())
    return Expr::apply(node->op, substituted(node->left, replace), substituted(node->right, replace));
  return expr.name() ? replace(expr) : expr;
}

}  // namespace ptxgen::model
