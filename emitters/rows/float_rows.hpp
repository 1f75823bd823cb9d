// The operand x of an operation on rows: in its interface, and in its kernel.
#pragma once

#include <algorithm>
#include <bit>

#include "emitters/formats/activations.hpp"
#include "emitters/formats/stored_weights.hpp"
#include "emitters/kit/module_builder.hpp"
#include "emitters/rows/problem.hpp"

namespace ptxgen::emitters {

/// Adds x and its variables, and gives its sizes.
inline std::array<model::Expr, 2> describe(const FloatRows& x, model::Kernel& kernel, std::int64_t least_k = 1) {
  const model::Expr m = declare(kernel, "m", x.m, 0);
  const model::Expr k = declare(kernel, "k", x.k, least_k);
  kernel.operands.push_back(matrix("x", model::OperandRole::Input, x.input, m, k, x.x_stride));
  return {m, k};
}

inline std::string to_string(const FloatRows& x) {
  return std::string{info(x.input).name} + " x, " + to_string("m", x.m) + ", " + to_string("k", x.k);
}

/// For a block that has one row, and a few of its values for each thread.
inline int threads_for_row(std::int64_t columns) {
  return static_cast<int>(std::clamp<std::uint64_t>(std::bit_ceil<std::uint64_t>(columns) / 4, dsl::kWarpSize, 1024));
}

class RowsOfX {
 public:
  RowsOfX(EntryBuilder& builder, const FloatRows& x)
      : m(builder.extent("m", x.m)), k(builder.extent("k", x.k)), x_(x), first_(builder.operand("x")) {}

  dsl::Ptr row(const dsl::U32& index) const { return first_.at(index, row_pitch(x_.input, x_.x_stride, k)); }

  /// The thread's values of the block's row, one after another.
  void for_each_value(dsl::Kernel& kernel,
                      const std::function<void(const dsl::U32& column, const dsl::F32& value)>& body) const {
    kernel.loop("columns", {kernel.thread(), k, kernel.threads()},
                [&](const dsl::U32& column) { body(column, load_float(x_.input, row(kernel.block()), column)); });
  }

  dsl::U32 m, k;

 private:
  const FloatRows& x_;
  dsl::Ptr first_;
};

}  // namespace ptxgen::emitters
