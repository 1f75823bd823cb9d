#include "emitters/linear/operands.hpp"

#include "ir/dsl/convert.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;

/// The bytes from one row to the next.
Value pitch(model::Element element, std::optional<std::int64_t> stride, const U32& columns) {
  if (stride) return U64{bytes_of(element, *stride)};
  return mul_wide(columns / info(element).block_values, U32{info(element).block_bytes});
}

}  // namespace

LinearOperands::LinearOperands(EntryBuilder& builder, const LinearProblem& problem) : problem_(problem) {
  const std::vector<model::Plane> planes = problem.weight.planes();
  const auto add = [&](const std::string& name) { by_name_[name] = builder.operand(name); };
  x_ = builder.operand("x");
  if (problem.x_scale_columns() != 0) x_scales_ = builder.operand("x_scales");
  if (problem.routed()) ids_ = builder.operand("ids");
  for (int branch = 0; branch < problem.branches(); ++branch) {
    for (const model::Plane& plane : planes) add(operand_name(plane, branch));
  }
  for (const OutputStage& stage : problem.stages) std::ranges::for_each(operands_of(stage), add);
  y_ = builder.operand("y");
  m = builder.extent("m", problem.m);
  n = builder.extent("n", problem.n);
  k = builder.extent("k", problem.k);
  if (const std::string_view scalar = info(problem.weight.kind).scalar; !scalar.empty())
    scalar_ = builder.scalar(std::string{scalar});

  x_pitch_ = pitch(problem.input, problem.x_stride, k);
  for (const model::Plane& plane : planes) plane_pitches_[plane.role] = pitch(plane.element, {}, plane.shape(n, k)[1]);
  y_pitch_ = pitch(problem.output, problem.y_stride, n);
}

LinearOperands::PlaneLines LinearOperands::lines(const model::Plane& plane, const U32& branch) const {
  const auto of = [&](int which) { return by_name_.at(operand_name(plane, which)).address(); };
  return {{Space::ReadOnly, select(branch == 0, of(0), of(problem_.branches() - 1))},
          plane.shape(n, k)[0],
          plane_pitches_.at(plane.role)};
}

WeightRow LinearOperands::weight_row(const WeightChoice& weights, const U32& row) const {
  WeightRow found{.place = row % 8};
  for (const model::Plane& plane : problem_.weight.planes()) {
    if (plane.role == model::PlaneRole::TensorScale) continue;
    const PlaneLines all = lines(plane, weights.branch);
    const U32 first_line = weights.matrix * all.per_matrix, down = row / plane.rows;
    const int size = info(plane.element).block_bytes;
    if (plane.major == model::Major::K) {
      found.of(plane.role) = [=](const U32& column) {
        return all.first.at(first_line + column / plane.columns, all.pitch).at(down, size);
      };
    } else if (const Ptr line = all.first.at(first_line + down, all.pitch); plane.role == model::PlaneRole::Codes) {
      found.codes = line;
    } else {
      found.of(plane.role) = [=](const U32& column) { return line.at(column / plane.columns, size); };
    }
  }
  return found;
}

// The reciprocal of a tiny scale would overflow, so it comes as two factors.
ProductScale LinearOperands::product_scale(const WeightChoice& weights) const {
  const auto plane = problem_.weight.plane(model::PlaneRole::TensorScale);
  if (!plane) return {scalar_};
  const F32 scale =
      load(lines(*plane, weights.branch).first.at(weights.matrix, sizeof(float)), sizeof(float)).reinterpret(Type::F32);
  if (!problem_.weight.tensor_scale_divides) return {scale};
  const F32 raise = select(abs(scale) < 0x1p-64F, 0x1p64F, 1.0F);
  return {1.0F / (scale * raise), raise};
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

F32 LinearOperands::result(std::vector<F32> products, const OutputPlace& place) const {
  const StageOperand operand = [&](const std::string& name) {
    return load_float(problem_.output, by_name_.at(name), place.matrix * n + place.column);
  };
  for (const OutputStage& stage : problem_.stages) products = run_stage(stage, products, place, operand);
  return products.front();
}

U32 LinearOperands::columns_below_k(const U32& first, int columns) const {
  if ((k % columns).is(0)) return select(first < k, columns, 0);
  return min(saturating_sub(k, first), columns);
}

U32 LinearOperands::run_length(const U32& first) const {
  return (k % kRunColumns).is(0) ? U32{kRunColumns} : columns_below_k(first, kRunColumns);
}

}  // namespace ptxgen::emitters
