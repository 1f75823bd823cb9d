#include "emitters/einsum/planning/size.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

namespace ptxgen::emitters {
namespace {

using model::Expr;

constexpr int kAlignmentLimit = 1 << 30;
constexpr const char* kSliceIndex = "slice[";

/// Keeps products of bounds finite.
double capped(double bound) { return std::min(bound, 1e150); }

int zero_bits(std::int64_t value) { return std::countr_zero(static_cast<std::uint64_t>(value)); }

}  // namespace

Size::Size(const Expr& value, const Known& known) : coefficient_(value.constant().value_or(1)) {
  if (!value.constant()) factors_.push_back({value, value.text(), known});
}

Expr Size::expr() const {
  Expr product = 1;
  for (const Factor& factor : factors_) product = product * factor.value;
  return product * coefficient_;
}

std::optional<std::int64_t> Size::constant() const {
  return factors_.empty() ? std::optional{coefficient_} : std::nullopt;
}

double Size::max() const {
  double product = std::abs(static_cast<double>(coefficient_));
  for (const Factor& factor : factors_) product = capped(product * factor.known.max);
  return product;
}

double Size::typical() const {
  double product = std::abs(static_cast<double>(coefficient_));
  for (const Factor& factor : factors_) product = capped(product * factor.known.typical);
  return product;
}

bool Size::may_be_negative() const {
  return coefficient_ < 0 || std::ranges::any_of(factors_, [](const Factor& f) { return f.known.may_be_negative; });
}

int Size::alignment(int limit) const {
  int bits = zero_bits(coefficient_);
  for (const Factor& factor : factors_) bits += zero_bits(factor.known.multiple_of);
  return std::min(limit, 1 << std::min(bits, 30));
}

Size Size::magnitude() const {
  if (!may_be_negative()) return *this;
  return {model::max(expr(), 0 - expr()), {max(), typical(), alignment(kAlignmentLimit)}};
}

Size Size::rounded_up(int multiple) const {
  if (alignment(multiple) == multiple) return *this;
  const auto round = [&](double value) { return std::ceil(value / multiple) * multiple; };
  return {ceil_div(expr(), multiple) * multiple, {round(max()), round(typical()), multiple}};
}

Size Size::divided_by(int divisor) const {
  if (coefficient_ % divisor != 0) {
    return {
        expr() / divisor,
        {std::floor(max() / divisor), typical() / divisor, alignment(kAlignmentLimit) / divisor, may_be_negative()}};
  }
  Size quotient = *this;
  quotient.coefficient_ /= divisor;
  return quotient;
}

Size operator*(const Size& a, const Size& b) {
  Size product = model::checked(model::Operator::Multiply, a.coefficient_, b.coefficient_);
  if (product == 0) return product;
  std::ranges::merge(a.factors_, b.factors_, std::back_inserter(product.factors_), {}, &Size::Factor::text,
                     &Size::Factor::text);
  return product;
}

Size operator+(const Size& a, const Size& b) {
  if (a == 0 || b == 0) return a == 0 ? b : a;
  return {a.expr() + b.expr(),
          {a.max() + b.max(), a.typical() + b.typical(), b.alignment(a.alignment(kAlignmentLimit)),
           a.may_be_negative() || b.may_be_negative()}};
}

std::string slice_index(int axis) { return kSliceIndex + std::to_string(axis) + "]"; }

Expr in_first_slice(const Expr& expr) {
  return substituted(expr,
                     [](const Expr& variable) { return variable.name()->starts_with(kSliceIndex) ? 0 : variable; });
}

Size in_first_slice(const Size& size) {
  return {in_first_slice(size.expr()),
          {size.max(), size.typical(), size.alignment(kAlignmentLimit), size.may_be_negative()}};
}

Expr combine_all(model::Operator op, std::vector<Expr> terms, const Expr& none) {
  std::set<std::string> seen;
  std::erase_if(terms, [&](const Expr& term) { return !seen.insert(term.text()).second; });
  for (std::size_t distance = 1; distance < terms.size(); distance *= 2) {
    for (std::size_t i = 0; i + distance < terms.size(); i += 2 * distance)
      terms[i] = Expr::apply(op, terms[i], terms[i + distance]);
  }
  return terms.empty() ? none : terms[0];
}

}  // namespace ptxgen::emitters
