#include "ptxgen/model/expression.hpp"

#include <array>
#include <limits>

#include "support.hpp"

namespace ptxgen::model {
namespace {

constexpr std::int64_t kMax = std::numeric_limits<std::int64_t>::max();
constexpr std::int64_t kMin = std::numeric_limits<std::int64_t>::min();

std::int64_t at(const Expr& expr, std::int64_t a, std::int64_t b = 0) {
  const std::array<Variable, 2> variables = {{{"a"}, {"b"}}};
  const std::array values = {a, b};
  return expr.evaluate({variables, values, 132});
}

TEST_CASE("expressions evaluate, with C's division and a true ceiling") {
  const Expr a = Expr::variable("a");
  const Expr b = Expr::variable("b");
  CHECK(at(a * 3 + b - 1, 5, 7) == 21);
  CHECK(at(a / b, -7, 2) == -3);
  CHECK(at(a % b, -7, 2) == -1);
  CHECK(at(ceil_div(a, b), 7, 2) == 4);
  CHECK(at(ceil_div(a, b), -7, 2) == -3);
  CHECK(at(ceil_div(a, b), -7, -2) == 4);
  CHECK(at(ceil_div(a, b), 0, 2) == 0);
  CHECK(at(ceil_div(a, b), kMax, 2) == std::int64_t{1} << 62);
  CHECK(at(min(a, Expr::sm_count() * 2), 1000) == 264);
  CHECK(at(max(a, b), -1, -2) == -1);
  CHECK(at(at_most(a, b), 4, 4) == 1);
  CHECK(at(at_most(a, b), 5, 4) == 0);
}

TEST_CASE("overflow, division by zero and unbound names are errors") {
  const Expr a = Expr::variable("a");
  const Expr b = Expr::variable("b");
  CHECK_REFUSED(InvalidArgument, "overflows", at(a + b, kMax, 1));
  CHECK_REFUSED(InvalidArgument, "overflows", at(a - b, kMin, 1));
  CHECK_REFUSED(InvalidArgument, "overflows", at(a * b, std::int64_t{1} << 32, std::int64_t{1} << 31));
  for (const Expr& quotient : {a / b, a % b, ceil_div(a, b)}) {
    CHECK_REFUSED(InvalidArgument, "overflows", at(quotient, kMin, -1));
    CHECK_REFUSED(InvalidArgument, "by zero", at(quotient, 1, 0));
  }
  CHECK_REFUSED(InvalidArgument, "overflows", Expr(kMax) * 2);
  CHECK_REFUSED(InvalidArgument, "'c' has no value", at(Expr::variable("c"), 0));
  CHECK_REFUSED(InvalidArgument, "'sm_count' has no value", Expr::sm_count().evaluate({}));
}

TEST_CASE("folding never changes a value") {
  const Expr a = Expr::variable("a");
  for (int i = 0; i <= static_cast<int>(Operator::AtMost); ++i) {
    const auto op = static_cast<Operator>(i);
    CHECK(find_operator(name_of(op)) == op);
    for (const std::int64_t known : {-1, 0, 1, 2}) {
      CHECK(at(Expr::apply(op, known, a), 7) == checked(op, known, 7));
      if (known != 0) CHECK(at(Expr::apply(op, a, known), 7) == checked(op, 7, known));
    }
  }
  CHECK((ceil_div(Expr(100), 16) * 4).constant() == 28);
  CHECK((a * 0).constant() == 0);
  CHECK(((0 + a * 1 - 0) / 1).text() == "a");
}

TEST_CASE("text has the parentheses that it needs and no others") {
  const Expr a = Expr::variable("a");
  CHECK((ceil_div(a + 1, 16) * 4).text() == "ceil_div(a + 1, 16) * 4");
  CHECK(((a + 1) * 2 - (a - 3)).text() == "(a + 1) * 2 - (a - 3)");
  CHECK((a / 32 * 36).text() == "a / 32 * 36");
  CHECK((at_most(a, 8) * at_most(2, a * 2)).text() == "(a <= 8) * (2 <= a * 2)");
}

}  // namespace
}  // namespace ptxgen::model
