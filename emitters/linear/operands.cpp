#include "emitters/linear/operands.hpp"

#include "ptxgen/dsl/convert.hpp"

namespace ptxgen::emitters {

using namespace dsl;

LinearOperands::LinearOperands(EntryBuilder& builder, const LinearProblem& problem) : problem_(problem) {
  const std::vector<model::Plane> planes = problem.weight.planes();
  const auto add = [&](const std::string& name) { by_name_[name] = builder.operand(name); };
  x_ = builder.operand("x");
  if (problem.x_scale_columns() != 0) x_scales_ = builder.operand("x_scales");
  if (problem.routed()) ids_ = builder.operand("ids");
  if (problem.norm) add("norm_weight");
  for (int set = 0; set < problem.weight_sets(); ++set) {
    for (const model::Plane& plane : planes) add(operand_name(plane, set));
  }
  for (const StageOperand& operand : stage_operands(problem)) add(operand.name);
  y_ = builder.operand("y");
  m = builder.extent("m", problem.m);
  n = builder.extent("n", problem.n);
  k = builder.extent("k", problem.k);
  if (const std::string_view scalar = info(problem.weight.kind).scalar; !scalar.empty())
    scalar_ = builder.scalar(std::string{scalar});

  x_pitch_ = problem.norm ? row_pitch(problem.norm->input, problem.norm->x_stride, k)
                          : row_pitch(problem.input, problem.x_stride, k);
  for (const model::Plane& plane : planes)
    plane_pitches_[plane.role] = dense_pitch(plane.element, plane.shape(n, k)[1]);
  if (problem.has<Bias>()) bias_element_ = builder.element_of("bias");
  y_pitch_ = row_pitch(problem.output, problem.y_stride, n);
}

Ptr LinearOperands::of_branch(std::string_view name, const U32& branch) const {
  const Ptr &first = by_name_.at(operand_name(name, 0)),
            &last = by_name_.at(operand_name(name, problem_.weight_sets() - 1));
  return {first.space(), select(branch == 0, first.address(), last.address())};
}

U32 LinearOperands::first_line(const WeightChoice& weights, const U32& lines) const {
  if (problem_.branches_in_matrix() == 1) return weights.matrix * lines;
  const U32 after_gate = select(weights.branch == 0, problem_.row_step() == 1 ? lines : U32{1}, 0);
  return weights.matrix * lines * 2 + after_gate;
}

PlaneLines LinearOperands::lines(const model::Plane& plane, const WeightChoice& weights) const {
  const U32 each = plane.shape(n, k)[0];
  return {.first = of_branch(plane.name(), weights.branch),
          .pitch = plane_pitches_.at(plane.role),
          .count = each * (problem_.matrices() * problem_.branches_in_matrix()),
          .first_own = first_line(weights, each),
          .step = problem_.row_step()};
}

WeightRow LinearOperands::weight_row(const WeightChoice& weights, const U32& row) const {
  return stored_row(problem_.weight, [&](const model::Plane& plane) { return lines(plane, weights); }, row);
}

MatrixScale LinearOperands::product_scale(const WeightChoice& weights) const {
  const auto plane = problem_.weight.plane(model::PlaneRole::TensorScale);
  if (!plane) return {scalar_};
  return load_matrix_scale(problem_.weight, of_branch(plane->name(), weights.branch).at(weights.matrix, sizeof(float)));
}

U32 LinearOperands::id(const U32& y_row, const Pred& guard) const { return load(ids_.at(y_row, 4), 4, guard); }

Ptr LinearOperands::x_scale(const U32& row, const U32& column) const {
  const std::int64_t columns = problem_.x_scale_columns();
  return x_scales_.at(row, dense_pitch(model::Element::F32, ceil_div(k, columns))).at(column / columns, sizeof(float));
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

F32 LinearOperands::value_of(const StageOperand& operand, const OutputPlace& place, int branch) const {
  switch (operand.shape) {
    case StageOperand::Shape::WeightRows:
      return load_float(bias_element_, of_branch(operand.name, branch),
                        first_line({place.matrix, branch}, n) + place.column * problem_.row_step());
    case StageOperand::Shape::Slots:
      return load_float(model::Element::F32, by_name_.at(operand.name), place.row());
    case StageOperand::Shape::Output:
      return load_float(problem_.output, by_name_.at(operand.name).at(place.row(), y_pitch_), place.column);
  }
  throw std::logic_error("a stage's operand has no shape");
}

F32 LinearOperands::run(std::span<const OutputStage> stages, std::vector<F32> values, const OutputPlace& place) const {
  for (const OutputStage& stage : stages)
    values =
        run_stage(stage, values, place, [&](int branch) { return value_of(operand_of(stage).value(), place, branch); });
  return values.front();
}

U32 LinearOperands::columns_below_k(const U32& first, int columns) const {
  if ((k % columns).is(0)) return select(first < k, columns, 0);
  return min(saturating_sub(k, first), columns);
}

U32 LinearOperands::run_length(const U32& first) const {
  return (k % kRunColumns).is(0) ? U32{kRunColumns} : columns_below_k(first, kRunColumns);
}

}  // namespace ptxgen::emitters
