#include "emitters/linear/wide/side_steps.hpp"

#include "emitters/kit/scalars.hpp"
#include "ir/dsl/convert.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;
using model::Element;
using model::Expr;

constexpr int kThreads = 128;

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

Launchable emit_preparation(const WidePlan& plan, const std::string& name) {
  EntryBuilder k{plan.interface, name, plan.target, kThreads};
  const LinearOperands operands{k, plan.problem};
  const tile::Matrix prepared = plan.prepared_x(k, operands);
  const bool shuffled = plan.schedule.shuffled;
  const RunOrder order = shuffled ? make_decoder(plan.problem.weight)->traits().order : DecoderTraits{}.order;
  const auto prepare = [&](const U32& row, const U32& place) {
    const tile::MmaLane lane{k.lane()};
    const U32 column =
        !shuffled ? place
                  : U32{(place & -kShuffledColumns) + lane.member * (kShuffledColumns / 4) + lane.quad * kRunColumns};
    // A run in the padding reads the first instead.
    const Pred exists = Pred{(operands.k % plan.prepared_multiple()).is(0)} | (column < operands.k);
    const U32 first = select(exists, column, 0);
    const Run run{first / kSegmentColumns, first % kSegmentColumns / kRunColumns, operands.run_length(first)};
    RunValues rest = plan.geometry.scales_sums ? load_values(plan.problem.input, operands.x_row(row), run)
                                               : operands.x_values(row, run);
    for (int part = 0; part < plan.geometry.x_parts; ++part) {
      Words pairs;
      for (int i = 0; i < kRunColumns; i += 2)
        pairs.emplace_back(select(exists, leading_pair(rest[order[i]], rest[order[i + 1]]), 0));
      for (int i = 0; i < kRunColumns; ++i)
        rest[order[i]] = rest[order[i]] - half_to_float(pairs[i / 2], i % 2, Type::BF16);
      store_words(prepared.first.at(row * plan.geometry.x_parts + part, prepared.pitch).at(place, 2),
                  shuffled ? tile::transpose_in_quad(pairs, lane.member) : pairs);
    }
  };
  const Expr rows = expression("m", plan.problem.m) * plan.problem.x_slots();
  return for_each_run(k, rows, operands.x_rows(), expression("k", plan.problem.k), plan.prepared_columns(operands),
                      kRunColumns, prepare);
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
    for (int i = 0; i < width; ++i)
      totals[i] = operands.result({totals[i]}, {.row = [&] { return row; }, .column = column + i});
    store_scalars(plan.problem.output, places(plan.problem.output, operands.y_row(row), column), totals, true);
  };
  return for_each_run(k, expression("m", plan.problem.m), operands.m, expression("n", plan.problem.n), operands.n,
                      width, add);
}

}  // namespace ptxgen::emitters
