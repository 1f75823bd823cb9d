#include "emitters/linear/wide/plan.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;
using model::Argument;
using model::Element;
using model::Expr;

/// Rows in the workspace fill whole cache lines.
constexpr int kPitchColumns = 64;

Expr round_up(const Expr& value, int multiple) { return ceil_div(value, multiple) * multiple; }
U32 round_up(const U32& value, int multiple) { return ceil_div(value, multiple) * multiple; }

MatrixPlace operand_place(const model::Kernel& interface, const std::string& name) {
  const Argument place = place_of(interface, name);
  const model::Operand& operand = interface.operands[place.operand];
  const std::size_t last = operand.shape.size() - 1;
  return {place, last == 1 ? operand.shape[0] : operand.shape[0] * operand.shape[1],
          bytes_of(operand.element, operand.shape[last]), bytes_of(operand.element, operand.strides[last - 1])};
}

}  // namespace

model::TensorMap MatrixPlace::map(const tile::TileShape& box) const {
  const int swizzle = box.swizzled() ? tile::kSwizzleBytes : 0;
  if (slots == 1)
    return {.shape = {row_bytes, rows}, .strides = {pitch}, .box = {box.row_bytes, box.rows}, .swizzle = swizzle};
  return {.shape = {row_bytes, slot_rows, slots, rows / (slots * slot_rows)},
          .strides = {pitch, pitch * slot_rows, pitch * (slots * slot_rows)},
          .box = {box.row_bytes, slot_rows, 1, box.rows / slot_rows},
          .swizzle = swizzle};
}

std::vector<U32> MatrixPlace::corner(const U32& byte, const U32& slot, const U32& row) const {
  if (slots == 1) return {byte, row};
  return {byte, 0, slot, row / slot_rows};
}

WidePlan::WidePlan(const Job& job, const LinearProblem& problem, const WideSchedule& schedule)
    : interface(job.interface),
      problem(problem),
      schedule(schedule),
      target(job.target()),
      geometry(problem, {problem, job.align, target}, schedule),
      x_tiles(most_x_tiles(problem, expression("m", problem.m), geometry.y_rows)),
      x(operand_place(interface, "x")),
      w(operand_place(interface, "w")),
      y(operand_place(interface, "y")) {
  const auto allocate = [&](const Expr& rows, Element element, const Expr& columns) {
    const MatrixPlace matrix{{.kind = Argument::Kind::Workspace, .value = workspace_bytes},
                             rows,
                             bytes_of(element, columns),
                             bytes_of(element, round_up(columns, kPitchColumns))};
    workspace_bytes = workspace_bytes + rows * matrix.pitch;
    return matrix;
  };
  if (problem.branches() > 1) w_gate = operand_place(interface, "w_gate");
  if (geometry.prepared)
    x = allocate(expression("m", problem.m) * (problem.x_slots() * geometry.x_parts), Element::BF16,
                 round_up(expression("k", problem.k), prepared_multiple()));
  if (schedule.splits_in_workspace())
    y = allocate(x_tiles * (geometry.y_rows * schedule.splits), Element::F32, round_up(expression("n", problem.n), 4));
  x.slots = y.slots = problem.slots();
  x.slot_rows = geometry.x_parts;
  if (problem.routed()) workspace_bytes = lists.emplace(problem, geometry.y_rows, x_tiles, workspace_bytes).end();
}

tile::Matrix WidePlan::prepared_x(EntryBuilder& k, const LinearOperands& operands) const {
  const U32 columns = prepared_columns(operands);
  return {k.pointer("prepared_x", x.place, kWorkspaceAlignment), round_up(columns, kPitchColumns) * 2,
          operands.x_rows() * geometry.x_parts, columns * 2};
}

U32 WidePlan::prepared_columns(const LinearOperands& operands) const {
  return round_up(operands.k, prepared_multiple());
}

U32 WidePlan::rows_per_split(const LinearOperands& operands) const { return round_up(operands.m, geometry.y_rows); }

tile::Matrix WidePlan::split_sums(EntryBuilder& k, const LinearOperands& operands) const {
  return {k.pointer("split_sums", y.place, kWorkspaceAlignment), round_up(operands.n, kPitchColumns) * 4,
          rows_per_split(operands) * schedule.splits, operands.n * 4};
}

}  // namespace ptxgen::emitters
