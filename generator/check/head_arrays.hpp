// The operands that the checkers of attention and of rope share.
#pragma once

#include "generator/check/array_checker.hpp"

namespace ptxgen::generator {

inline Array queries_of(const emitters::Queries& q, std::int64_t m) {
  return {"q", model::OperandRole::Input, q.input, {m, q.heads, q.head_dim}, q.stride};
}

inline Array results_of(const emitters::Queries& q, std::int64_t m) {
  return {"y", model::OperandRole::Output, q.output, {m, q.heads, q.head_dim}};
}

inline Array cache_of(std::string name, model::OperandRole role, const emitters::Cache& cache, std::int64_t n,
                      int head_dim) {
  return {std::move(name), role, cache.element, {n, cache.heads, head_dim}, cache.row_stride, cache.head_stride};
}

}  // namespace ptxgen::generator
