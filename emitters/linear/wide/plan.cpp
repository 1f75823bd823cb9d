#include "emitters/linear/wide/plan.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;
using model::Argument;
using model::Expr;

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

model::TensorMap MatrixPlace::map(int box_rows, int box_bytes, int swizzle) const {
  if (slots == 1)
    return {.shape = {row_bytes, rows}, .strides = {pitch}, .box = {box_bytes, box_rows}, .swizzle = swizzle};
  return {.shape = {row_bytes, slot_rows, slots, rows / (slots * slot_rows)},
          .strides = {pitch, pitch * slot_rows, pitch * (slots * slot_rows)},
          .box = {box_bytes, slot_rows, 1, box_rows / slot_rows},
          .swizzle = swizzle};
}

std::vector<U32> MatrixPlace::corner(const U32& byte, const U32& slot, const U32& row) const {
  if (slots == 1) return {byte, row};
  return {byte, 0, slot, row / slot_rows};
}

std::vector<Value> values_of(const TileSums& sums) {
  std::vector<Value> all;
  for (const tile::Accumulator& row_tile : sums) std::ranges::copy(row_tile.values(), std::back_inserter(all));
  return all;
}

TileSums with_values(const TileSums& places, const std::vector<Value>& values) {
  TileSums sums;
  const auto count = std::ssize(places[0].values());
  for (auto next = values.begin(); next != values.end(); next += count)
    sums.push_back(places[sums.size()].with({next, next + count}));
  return sums;
}

WidePlan::WidePlan(const Job& job, const LinearProblem& problem, const WideSchedule& schedule)
    : interface(job.interface),
      problem(problem),
      schedule(schedule),
      target(job.target()),
      geometry(problem, {problem, job.align, target, schedule.integers}, schedule),
      x_tiles(most_x_tiles(problem, schedule, expression("m", problem.m), geometry.y_rows)),
      tiles(ceil_div(expression("n", problem.n), geometry.w_tile.rows * schedule.cluster) * x_tiles),
      wave(job.card.sms * schedule.residents / schedule.cluster),
      x(operand_place(interface, "x")),

      y(operand_place(interface, "y")) {
  if (geometry.prepared) {
    const Expr columns = round_up(expression("k", problem.k), prepared_multiple());
    x = {in_workspace(), expression("m", problem.m) * (problem.x_slots() * geometry.x_parts),
         columns * (schedule.integers ? 1 : 2), PreparedRow{geometry, columns}.pitch};
    workspace_bytes = x.rows * x.pitch;
  }
  if (schedule.splits_last_wave()) {
    part_sums = in_workspace(workspace_bytes);
    workspace_bytes = workspace_bytes + min(min(tiles, wave) * (schedule.splits + 1), min(tiles, wave) + wave) *
                                            (schedule.cluster * geometry.part_bytes);
  }
  x.slots = y.slots = problem.slots();
  x.slot_rows = geometry.x_parts;
  if (problem.routed() && !schedule.unlisted)
    workspace_bytes = lists.emplace(problem, geometry.y_rows, x_tiles, workspace_bytes).end();
}

MatrixPlace WidePlan::weights(int branch) const {
  MatrixPlace w = operand_place(interface, operand_name("w", branch % problem.weight_sets()));
  if (problem.row_step() == 1) return w;
  if (branch == 0) w.place.value = w.pitch;
  return {w.place, w.rows / 2, w.row_bytes, w.pitch * 2};
}

tile::Matrix WidePlan::prepared_x(EntryBuilder& k, const LinearOperands& operands) const {
  return {k.pointer("prepared_x", x.place, kWorkspaceAlignment), prepared_row(operands).pitch,
          operands.x_rows() * geometry.x_parts, prepared_columns(operands) * (schedule.integers ? 1 : 2)};
}

tile::Matrix WidePlan::x_matrix(EntryBuilder& k, const LinearOperands& operands) const {
  if (geometry.prepared) return prepared_x(k, operands);
  return {operands.x_row(0), operands.x_pitch(), operands.x_rows(), operands.k * info(problem.input).block_bytes};
}

U32 WidePlan::prepared_columns(const LinearOperands& operands) const {
  return round_up(operands.k, prepared_multiple());
}

Pred WidePlan::has_column(const LinearOperands& operands, const U32& column) const {
  return Pred{(operands.k % prepared_multiple()).is(0)} | (column < operands.k);
}

TileSums WidePlan::places(const U32& lane, const U32& warp, const U32& first_column, int width) const {
  const U32 first_row = warp / tile::kWarpgroupWarps * (schedule.row_tiles * tile::kWarpgroupRows) +
                        warp % tile::kWarpgroupWarps * tile::kMmaRows;
  TileSums all;
  for (int i = 0; i < geometry.sum_tiles; ++i)
    all.emplace_back(lane, std::vector<U32>{first_row + i % schedule.row_tiles * tile::kWarpgroupRows}, first_column,
                     width);
  return all;
}

}  // namespace ptxgen::emitters
