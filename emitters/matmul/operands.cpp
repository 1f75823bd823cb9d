#include "emitters/matmul/operands.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;

/// The bytes from one row to the next.
Value pitch(model::Element element, std::optional<std::int64_t> stride, const U32& columns) {
  if (stride) return U64{bytes_of(element, *stride)};
  return mul_wide(columns / info(element).block_values, U32{info(element).block_bytes});
}

}  // namespace

LinearOperands::LinearOperands(EntryBuilder& builder, const LinearProblem& problem)
    : plane_(problem.weight.scales), input_(problem.input), x_scale_columns_(problem.x_scale_columns()) {
  x_ = builder.operand("x");
  if (x_scale_columns_ != 0) x_scales_ = builder.operand("x_scales");
  w_ = builder.operand("w");
  if (plane_) scales_ = builder.operand("scales");
  y_ = builder.operand("y");
  m = builder.extent("m", problem.m);
  n = builder.extent("n", problem.n);
  k = builder.extent("k", problem.k);

  if (problem.weight.kind == model::WeightKind::Fp8) alpha = builder.scalar("alpha");

  x_pitch_ = pitch(problem.input, problem.x_stride, k);
  w_pitch_ = pitch(info(problem.weight.kind).codes, {}, k);
  if (plane_) scale_pitch_ = pitch(plane_->element, {}, ceil_div(k, plane_->columns));
  y_pitch_ = pitch(problem.output, problem.y_stride, n);
}

WeightRow LinearOperands::weight_row(const U32& row) const {
  return {.codes = w_.at(row, w_pitch_), .scales = plane_ ? scales_.at(row / plane_->rows, scale_pitch_) : Ptr{}};
}

Ptr LinearOperands::x_scale(const U32& row, const U32& column) const {
  const Value row_pitch = pitch(model::Element::F32, {}, ceil_div(k, x_scale_columns_));
  return x_scales_.at(row, row_pitch).at(column / x_scale_columns_, sizeof(float));
}

RunValues LinearOperands::x_values(const U32& row, const U32& group, const U32& run, const U32& valid_columns) const {
  RunValues values = load_values(input_, x_row(row), group, run, valid_columns);
  const U32 first = group * kGroupColumns + run * kRunColumns;
  for (int i = 0; i < kRunColumns && x_scale_columns_ != 0; ++i) {
    const U32 column = x_scale_columns_ % kRunColumns == 0 ? first : U32{first + min(i, valid_columns - 1)};
    values[i] = values[i] * load(x_scale(row, column), sizeof(float)).reinterpret(Type::F32);
  }
  return values;
}

U32 LinearOperands::columns_below_k(const U32& first, int columns) const {
  if ((k % columns).is(0)) return select(first < k, columns, 0);
  return min(saturating_sub(k, first), columns);
}

}  // namespace ptxgen::emitters
