// Operands whose rows are cut into heads: queries, results, and both halves of a cache.
#pragma once

#include "emitters/attention/problem.hpp"
#include "emitters/kit/entry.hpp"

namespace ptxgen::emitters {

struct HeadLayout {
  model::Element element;
  int heads, head_dim;
  std::int64_t row_stride, head_stride;

  static HeadLayout of_input(const Queries& q) { return {q.input, q.heads, q.head_dim, q.stride, q.head_dim}; }
  static HeadLayout of_output(const Queries& q) {
    return {q.output, q.heads, q.head_dim, std::int64_t{q.heads} * q.head_dim, q.head_dim};
  }
  static HeadLayout of(const Cache& cache, int head_dim) {
    return {cache.element, cache.heads, head_dim, cache.row_stride, cache.head_stride};
  }

  model::Operand operand(std::string name, model::OperandRole role, const model::Expr& rows) const;

  /// Where a head begins.
  dsl::Ptr at(const dsl::Ptr& first, const dsl::U32& row, const dsl::U32& head) const;
};

/// "32 heads of 128, bf16, m <= 4096"
std::string to_string(const Queries& q);

}  // namespace ptxgen::emitters
