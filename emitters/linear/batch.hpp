// How the plain and skinny skeletons deal out x. A *batch* is a few neighbouring tokens in one slot, which meet the
// same matrix. Routed tokens need not, so there a batch has one.
#pragma once

#include "emitters/linear/operands.hpp"

namespace ptxgen::emitters {

class Batch {
 public:
  /// At the problem's largest m, at its launch, and inside a kernel.
  static std::int64_t most(const LinearProblem& problem, int tokens);
  static model::Expr count(const LinearProblem& problem, int tokens);
  static dsl::U32 count(const LinearProblem& problem, const LinearOperands& operands, int tokens);

  /// With routing it reads `ids`, which an earlier kernel may write.
  Batch(const LinearProblem& problem, const LinearOperands& operands, int tokens, const dsl::U32& index);

  /// An id out of range stands for the last, and gives zeros.
  const dsl::U32& matrix() const { return matrix_; }

  /// Tokens past m repeat the last.
  dsl::U32 x_row(const dsl::U32& token) const;

  /// Stores the result of the products with each branch, unless the token is past m.
  void store(const dsl::U32& token, const dsl::U32& column, std::vector<dsl::F32> products,
             const dsl::Pred& guard = true) const;

 private:
  const LinearProblem& problem_;
  const LinearOperands& operands_;
  dsl::U32 first_token_, slot_, matrix_;
  dsl::Pred has_matrix_ = true;
  std::vector<MatrixScale> scales_;  ///< By branch. They are loaded early, so that a store need not wait.
};

}  // namespace ptxgen::emitters
