#include "emitters/matmul/wide/plan.hpp"

#include "emitters/formats/scalars.hpp"
#include "ir/dsl/convert.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;
using model::Argument;
using model::Element;
using model::Expr;

constexpr int kThreads = 128;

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

/// Gives each thread `width` neighbouring columns of a row.
Launchable for_each_run(EntryBuilder& k, const Expr& rows, const U32& m, const Expr& columns, const U32& end, int width,
                        const std::function<void(const U32& row, const U32& column)>& body) {
  const U32 column = (k.block().at_most(end.facts().max / (kThreads * width)) * kThreads + k.thread()) * width;
  k.wait_for_previous_kernel();
  k.let_next_kernel_start();
  k.when(column < end,
         [&] { k.loop("rows", {k.block(1), m, kMostBlocksY}, [&](const U32& row) { body(row, column); }); });
  return k.finish({ceil_div(columns, kThreads * width), min(rows, kMostBlocksY), 1});
}

/// The largest finite values would round to infinity, so those are cut instead.
U32 leading_pair(const F32& low, const F32& high) {
  const auto cut = [](const F32& value) {
    return select(abs(value) >= 0x1.FEp127F, (value.reinterpret(Type::U32) & 0xFFFF'0000).reinterpret(Type::F32),
                  value);
  };
  return to_bf16_pair(cut(low), cut(high));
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

WidePlan::WidePlan(const model::Kernel& interface, const LinearProblem& problem, const WideRoute& route,
                   const WideSchedule& schedule, const ptx::Target& target)
    : interface(interface),
      problem(problem),
      schedule(schedule),
      target(target),
      geometry(problem, route, schedule),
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
  if (problem.gate) w_gate = operand_place(interface, "w_gate");
  if (geometry.prepared)
    x = allocate(expression("m", problem.m) * (problem.x_slots() * geometry.halves), Element::BF16,
                 round_up(expression("k", problem.k), prepared_multiple()));
  if (schedule.splits_in_workspace())
    y = allocate(x_tiles * (geometry.y_rows * schedule.splits), Element::F32, round_up(expression("n", problem.n), 4));
  x.slots = y.slots = problem.slots();
  x.slot_rows = geometry.halves;
  if (problem.routed()) workspace_bytes = lists.emplace(problem, geometry.y_rows, x_tiles, workspace_bytes).end();
}

tile::Matrix WidePlan::prepared_x(EntryBuilder& k, const LinearOperands& operands) const {
  const U32 columns = round_up(operands.k, prepared_multiple());
  return {k.pointer("prepared_x", x.place, kWorkspaceAlignment), round_up(columns, kPitchColumns) * 2,
          operands.x_rows() * geometry.halves, columns * 2};
}

U32 WidePlan::rows_per_split(const LinearOperands& operands) const { return round_up(operands.m, geometry.y_rows); }

tile::Matrix WidePlan::split_sums(EntryBuilder& k, const LinearOperands& operands) const {
  return {k.pointer("split_sums", y.place, kWorkspaceAlignment), round_up(operands.n, kPitchColumns) * 4,
          rows_per_split(operands) * schedule.splits, operands.n * 4};
}

Launchable emit_preparation(const WidePlan& plan, const std::string& name) {
  EntryBuilder k{plan.interface, name, plan.target, kThreads};
  const LinearOperands operands{k, plan.problem};
  const tile::Matrix prepared = plan.prepared_x(k, operands);
  const bool shuffled = plan.schedule.shuffled;
  const RunOrder order = shuffled ? make_decoder(plan.problem.weight)->traits().order : CodeTraits{}.order;
  const auto prepare = [&](const U32& row, const U32& place) {
    const tile::MmaLane lane{k.lane()};
    const U32 column =
        !shuffled ? place
                  : U32{(place & -kShuffledColumns) + lane.member * (kShuffledColumns / 4) + lane.quad * kRunColumns};
    // A run in the padding reads the first instead.
    const Pred exists = Pred{(operands.k % plan.prepared_multiple()).is(0)} | (column < operands.k);
    const U32 first = select(exists, column, 0);
    const U32 valid =
        (operands.k % kRunColumns).is(0) ? U32{kRunColumns} : operands.columns_below_k(first, kRunColumns);
    const Run run{first / kGroupColumns, first % kGroupColumns / kRunColumns, valid};
    RunValues rest = plan.geometry.scales_sums ? load_values(plan.problem.input, operands.x_row(row), run)
                                               : operands.x_values(row, run);
    for (int half = 0; half < plan.geometry.halves; ++half) {
      Words pairs;
      for (int i = 0; i < kRunColumns; i += 2)
        pairs.emplace_back(select(exists, leading_pair(rest[order[i]], rest[order[i + 1]]), 0));
      for (int i = 0; i < kRunColumns; ++i)
        rest[order[i]] = rest[order[i]] - half_to_float(pairs[i / 2], i % 2, Type::BF16);
      store_words(prepared.first.at(row * plan.geometry.halves + half, prepared.pitch).at(place, 2),
                  shuffled ? tile::transpose_in_quad(pairs, lane.member) : pairs);
    }
  };
  const Expr rows = expression("m", plan.problem.m) * plan.problem.x_slots();
  return for_each_run(k, rows, operands.x_rows(), expression("k", plan.problem.k),
                      round_up(operands.k, plan.prepared_multiple()), kRunColumns, prepare);
}

Launchable emit_split_sum(const WidePlan& plan, const std::string& name) {
  EntryBuilder k{plan.interface, name, plan.target, kThreads};
  const LinearOperands operands{k, plan.problem};
  const tile::Matrix sums = plan.split_sums(k, operands);
  const int width = operands.n.alignment(4);
  const auto places = [&](Element element, const Ptr& row, const U32& column) {
    std::vector<Ptr> run(width, row.at(column, info(element).block_bytes));
    for (int i = 0; i < width; ++i) run[i] = run[i] + bytes_of(element, i);
    return run;
  };
  const auto add = [&](const U32& row, const U32& column) {
    std::vector<Value> totals;
    for (int split = 0; split < plan.schedule.splits; ++split) {
      const Ptr part = sums.first.at(split * plan.rows_per_split(operands) + row, sums.pitch);
      const std::vector<Value> values = load_scalars(Element::F32, places(Element::F32, part, column), true);
      if (split == 0) totals = values;
      for (int i = 0; i < width && split > 0; ++i) totals[i] = totals[i] + values[i];
    }
    for (int i = 0; i < width; ++i) totals[i] = operands.result(std::array{F32{totals[i]}}, 0, column + i);
    store_scalars(plan.problem.output, places(plan.problem.output, operands.y_row(row), column), totals, true);
  };
  return for_each_run(k, expression("m", plan.problem.m), operands.m, expression("n", plan.problem.n), operands.n,
                      width, add);
}

}  // namespace ptxgen::emitters
