#include "emitters/attention/heads.hpp"

#include <fmt/format.h>

#include "emitters/kit/module_builder.hpp"

namespace ptxgen::emitters {

model::Operand HeadLayout::operand(std::string name, model::OperandRole role, const model::Expr& rows) const {
  return {std::move(name),        role, element, {rows, heads, head_dim}, {row_stride, head_stride, 1},
          info(element).alignment};
}

dsl::Ptr HeadLayout::at(const dsl::Ptr& first, const dsl::U32& row, const dsl::U32& head) const {
  return first.at(head, dsl::U64{bytes_of(element, head_stride)}).at(row, dsl::U64{bytes_of(element, row_stride)});
}

std::string to_string(const Queries& q) {
  return fmt::format("{} heads of {}, {}, {}", q.heads, q.head_dim, info(q.input).name, to_string("m", q.m));
}

}  // namespace ptxgen::emitters
