#include "emitters/linear/batch.hpp"

#include "ptxgen/tile/shared.hpp"

namespace ptxgen::emitters {

using namespace dsl;

std::int64_t Batch::most(const LinearProblem& problem, int tokens) {
  return tile::ceil_div(problem.m.max, tokens) * problem.slots();
}

model::Expr Batch::count(const LinearProblem& problem, int tokens) {
  return ceil_div(expression("m", problem.m), tokens) * problem.slots();
}

U32 Batch::count(const LinearProblem& problem, const LinearOperands& operands, int tokens) {
  return ceil_div(operands.m, tokens) * problem.slots();
}

Batch::Batch(const LinearProblem& problem, const LinearOperands& operands, int tokens, const U32& index)
    : problem_(problem),
      operands_(operands),
      first_token_(index / problem.slots() * tokens),
      slot_(index % problem.slots()),
      matrix_(slot_) {
  if (problem.routed()) {
    const U32 id = operands.id(index);
    has_matrix_ = id < problem.matrices();
    matrix_ = min(id, problem.matrices() - 1);
  }
  for (int branch = 0; branch < problem.branches(); ++branch)
    scales_.push_back(operands.product_scale({matrix_, branch}));
}

U32 Batch::x_row(const U32& token) const {
  return min(first_token_ + token, operands_.m - 1) * problem_.x_slots() + (problem_.x_slots() > 1 ? slot_ : 0);
}

void Batch::store(const U32& token, const U32& column, std::vector<F32> products, const Pred& guard) const {
  for (std::size_t branch = 0; branch < products.size(); ++branch)
    products[branch] = select(has_matrix_, scales_[branch](products[branch]), 0.0F);
  const auto row = [&] { return U32{min(first_token_ + token, operands_.m - 1) * problem_.slots() + slot_}; };
  const F32 result = operands_.result(products, {matrix_, has_matrix_, row, min(column, operands_.n - 1)});
  store_float(problem_.output, operands_.y_row((first_token_ + token) * problem_.slots() + slot_), column, result,
              guard & (first_token_ + token < operands_.m));
}

}  // namespace ptxgen::emitters
