#include "generator/check/checker.hpp"

#include "emitters/operations.hpp"

namespace ptxgen::generator {

using emitters::Problem;

std::unique_ptr<Checker> checker_of(const Problem& problem) {
  return std::visit([&](const auto& own) { return make_checker(own, describe(problem).variables); }, problem.operation);
}

Sizes with_defaults(const Problem& problem, Sizes sizes) {
  return checker_of(problem)->with_defaults(std::move(sizes));
}

Operands seeded_operands(const Problem& problem, const Sizes& sizes, std::uint64_t seed, Operands given) {
  const std::unique_ptr<Checker> checker = checker_of(problem);
  return checker->seeded_operands(checker->with_defaults(sizes), seed, std::move(given));
}

Judge make_judge(const Problem& problem, const Sizes& sizes, const Operands& operands, std::int64_t budget) {
  const std::unique_ptr<Checker> checker = checker_of(problem);
  return checker->judge(checker->with_defaults(sizes), operands, budget);
}

Work work_at(const Problem& problem, const Sizes& sizes, std::optional<std::int64_t> named) {
  const std::unique_ptr<Checker> checker = checker_of(problem);
  return checker->work(checker->with_defaults(sizes), named);
}

}  // namespace ptxgen::generator
