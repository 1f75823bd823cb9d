#include "emitters/matmul/operands.hpp"

#include "ir/dsl/convert.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;

/// The bytes from one row to the next.
Value pitch(model::Element element, std::optional<std::int64_t> stride, const U32& columns) {
  if (stride) return U64{bytes_of(element, *stride)};
  return mul_wide(columns / info(element).block_values, U32{info(element).block_bytes});
}

/// 1 / (1 + e^-g) by Newton's method, since a division branches, and is slow at large g.
F32 sigmoid(const F32& g) {
  const F32 tail = exponential(-F32{abs(g)}), sum = 1.0F + tail;
  F32 inverse = fma(fma(sum, 32.0F / 99, -16.0F / 11), sum, 70.0F / 33);  // within 1 in 99, from 1 to 2
  for (int i = 0; i < 2; ++i) inverse = fma(inverse, fma(-sum, inverse, 1.0F), inverse);
  return select(g < 0.0F, tail * inverse, inverse);
}

/// The limits are selections, since `min` and `max` would drop a NaN.
F32 swiglu(const Gate& gate, F32 g, F32 u) {
  if (const auto limit = gate.limit) {
    g = select(g > *limit, *limit, g);
    u = select(u > *limit, *limit, select(u < -*limit, -*limit, u));
  }
  return g * sigmoid(g) * u;
}

}  // namespace

LinearOperands::LinearOperands(EntryBuilder& builder, const LinearProblem& problem) : problem_(problem) {
  const auto& scales = problem.weight.scales;
  x_ = builder.operand("x");
  if (problem.x_scale_columns() != 0) x_scales_ = builder.operand("x_scales");
  if (problem.routed()) ids_ = builder.operand("ids");
  for (int plane = 0; plane < problem.planes(); ++plane) {
    w_.push_back(builder.operand(plane_name("w", plane)));
    if (scales) scales_.push_back(builder.operand(plane_name("scales", plane)));
  }
  if (problem.bias) bias_ = builder.operand("bias");
  y_ = builder.operand("y");
  m = builder.extent("m", problem.m);
  n = builder.extent("n", problem.n);
  k = builder.extent("k", problem.k);

  if (problem.weight.kind == model::WeightKind::Fp8) alpha = builder.scalar("alpha");

  x_pitch_ = pitch(problem.input, problem.x_stride, k);
  w_pitch_ = pitch(info(problem.weight.kind).codes, {}, k);
  if (scales) scale_pitch_ = pitch(scales->element, {}, ceil_div(k, scales->columns));
  y_pitch_ = pitch(problem.output, problem.y_stride, n);
}

Ptr LinearOperands::pick(const std::vector<Ptr>& planes, const U32& plane) {
  return {Space::ReadOnly, select(plane == 0, planes.front().address(), planes.back().address())};
}

WeightRow LinearOperands::weight_row(const WeightChoice& weights, const U32& row) const {
  WeightRow found{.codes = pick(w_, weights.plane).at(weights.matrix * n + row, w_pitch_)};
  if (const auto& plane = problem_.weight.scales)
    found.scales = scales(weights.plane).at(weights.matrix * scale_rows() + row / plane->rows, scale_pitch_);
  return found;
}

U32 LinearOperands::id(const U32& y_row, const Pred& guard) const { return load(ids_.at(y_row, 4), 4, guard); }

Ptr LinearOperands::x_scale(const U32& row, const U32& column) const {
  const std::int64_t columns = problem_.x_scale_columns();
  return x_scales_.at(row, pitch(model::Element::F32, {}, ceil_div(k, columns))).at(column / columns, sizeof(float));
}

RunValues LinearOperands::x_values(const U32& row, const Run& run) const {
  RunValues values = load_values(problem_.input, x_row(row), run);
  const std::int64_t columns = problem_.x_scale_columns();
  for (int i = 0; i < kRunColumns && columns != 0; ++i) {
    const U32 column = run.column(0) + (columns % kRunColumns == 0 ? 0 : min(i, run.valid_columns - 1));
    values[i] = values[i] * load(x_scale(row, column), sizeof(float)).reinterpret(Type::F32);
  }
  return values;
}

F32 LinearOperands::result(std::span<const F32> products, const U32& matrix, const U32& column) const {
  if (problem_.gate) return swiglu(*problem_.gate, products[1], products[0]);
  return problem_.bias ? F32{products[0] + load_float(problem_.output, bias_, matrix * n + column)} : products[0];
}

U32 LinearOperands::columns_below_k(const U32& first, int columns) const {
  if ((k % columns).is(0)) return select(first < k, columns, 0);
  return min(saturating_sub(k, first), columns);
}

U32 LinearOperands::run_length(const U32& first) const {
  return (k % kRunColumns).is(0) ? U32{kRunColumns} : columns_below_k(first, kRunColumns);
}

}  // namespace ptxgen::emitters
