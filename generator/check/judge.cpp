#include "generator/check/judge.hpp"

#include "generator/check/einsum_reference.hpp"

namespace ptxgen::generator {

Judge make_judge(const emitters::Problem& problem, const Sizes& sizes, const Operands& operands, std::int64_t budget) {
  if (const auto* einsum = std::get_if<emitters::EinsumProblem>(&problem.operation)) {
    return std::bind_front(&EinsumReference::judge,
                           EinsumReference{*einsum, with_defaults(problem, sizes), operands, budget});
  }
  return std::bind_front(&Reference::judge, Reference{problem, sizes, operands, budget});
}

}  // namespace ptxgen::generator
