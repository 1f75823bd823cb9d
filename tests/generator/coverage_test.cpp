#include "generator/check/coverage.hpp"

#include <set>

#include <doctest/doctest.h>

#include "generator/check/checker.hpp"
#include "support.hpp"

namespace ptxgen::generator {
namespace {

using model::Expr;

struct RangedKernel {
  emitters::Problem problem = test::problem_with(
      R"("op": "linear", "weight": "q4_k", "m": {"max": 100000000}, "n": {"max": 65536}, "k": {"max": 65536}, "input": "f16")");
  std::vector<model::Variable> variables{{"m", 0, 100'000'000}, {"n", 1, 65536}, {"k", 256, 65536, 256}};
  Expr m = Expr::variable("m");
  Expr k = Expr::variable("k");

  std::set<std::int64_t> values(const std::vector<model::Variant>& variants, const std::string& name) const {
    std::set<std::int64_t> values;
    for (const Sizes& sizes : checker_of(problem)->covering_sizes(describe(problem).variables, variants, 1e8))
      values.insert(sizes.at(name));
    return values;
  }
};

TEST_CASE_FIXTURE(RangedKernel, "both sides of every edge are chosen, near or far") {
  const std::set<std::int64_t> rows = values({{at_most(m, 1)}, {at_most(m, 16)}, {at_most(m, 5000)}, {}}, "m");
  for (const std::int64_t wanted : {0, 1, 2, 16, 17, 5000, 5001}) CHECK(rows.contains(wanted));
  CHECK(rows.size() < 12);
}

TEST_CASE_FIXTURE(RangedKernel, "an edge that only one bucket has is found") {
  const std::vector<model::Variant> variants{{at_most(m, 8)}, {at_most(m, 16) * at_most(4096, k)}, {}};
  std::set<std::size_t> reached;
  for (const Sizes& sizes : checker_of(problem)->covering_sizes(describe(problem).variables, variants, 1e8)) {
    reached.insert(*variant_at(variables, variants, sizes));
  }
  CHECK(reached.size() == variants.size());
  CHECK((values(variants, "k").contains(4096 - 256) && values(variants, "k").contains(4096)));
}

TEST_CASE_FIXTURE(RangedKernel, "a range is taken to its end only if that is affordable") {
  CHECK(*values({{}}, "k").rbegin() == 65536);
  const std::int64_t most_rows = *values({{at_most(m, 90'000'000)}, {}}, "m").rbegin();
  CHECK((most_rows > 100 && most_rows < 1000));
}

}  // namespace
}  // namespace ptxgen::generator
