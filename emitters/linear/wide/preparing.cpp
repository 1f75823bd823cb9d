// The steps that make x ready for MMAs on 16 bits.
#include "emitters/kit/row_norm.hpp"
#include "emitters/kit/row_runs.hpp"
#include "emitters/kit/scalars.hpp"
#include "emitters/linear/wide/side_steps.hpp"
#include "ptxgen/dsl/convert.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;
using model::Expr;

/// The largest finite values would round to infinity, so those are cut instead.
U32 leading_pair(const F32& low, const F32& high, Type type) {
  if (type == Type::F16) return floats_to_pair(low, high, type);
  const auto cut = [](const F32& value) {
    return select(abs(value) >= 0x1.FEp127F, (value.reinterpret(Type::U32) & 0xFFFF'0000).reinterpret(Type::F32),
                  value);
  };
  return to_bf16_pair(cut(low), cut(high));
}

}  // namespace

// A block has one row.
Launchable emit_row_units(const WidePlan& plan, const std::string& name) {
  EntryBuilder k{plan.interface, name, plan.target, RowNorm::threads_for(plan.problem.k.max)};
  const LinearOperands operands{k, plan.problem};
  const tile::Matrix prepared = plan.prepared_x(k, operands);
  const U32 row = k.block().at_most(operands.x_rows().facts().max - 1);
  k.let_next_kernel_start();
  k.wait_for_previous_kernel();
  const Var own{k, 0.0F};
  k.loop("columns", {k.thread() * kRunColumns, operands.k, k.threads() * kRunColumns}, [&](const U32& first) {
    Value largest = own.get();
    for (const F32& value : operands.x_values(row, operands.run_at(first))) largest = max(largest, abs(value));
    own.set(largest);
  });
  const U32 largest =
      tile::reduce_warps(k, {own.get()}, {k.threads()}, k.shared_memory(), tile::largest)[0].reinterpret(Type::U32);
  const F32 power = min(max((largest & kExponentBits).reinterpret(Type::F32), 0x1p-112F), 0x1p127F);
  store(unit_place(plan, operands, prepared, row), (power * 0x1p-14F).reinterpret(Type::U32), 4, k.thread() == 0);
  return k.finish({expression("m", plan.problem.m) * plan.problem.x_slots(), 1, 1}, RowNorm::kScratchBytes);
}

Launchable emit_preparation(const WidePlan& plan, const std::string& name) {
  EntryBuilder k{plan.interface, name, plan.target, kRunThreads};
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
    const Pred exists = plan.has_column(operands, column);
    const U32 first = select(exists, column, 0);
    const Run run = operands.run_at(first);
    RunValues rest = plan.geometry.scales_sums ? load_values(plan.problem.input, operands.x_row(row), run)
                                               : operands.x_values(row, run);
    if (plan.geometry.has_units) {
      for (F32& value : rest) value = value * inverse_of_power(load_unit(plan, operands, prepared, row));
    }
    for (int part = 0; part < plan.geometry.x_parts; ++part) {
      Words pairs;
      for (int i = 0; i < kRunColumns; i += 2)
        pairs.emplace_back(select(exists, leading_pair(rest[order[i]], rest[order[i + 1]], plan.geometry.type), 0));
      for (int i = 0; i < kRunColumns; ++i)
        rest[order[i]] = rest[order[i]] - half_to_float(pairs[i / 2], i % 2, plan.geometry.type);
      store_words(prepared.first.at(row * plan.geometry.x_parts + part, prepared.pitch).at(place, 2),
                  shuffled ? tile::transpose_in_quad(pairs, lane.member) : pairs);
    }
  };
  const Expr rows = expression("m", plan.problem.m) * plan.problem.x_slots();
  return for_each_run(k, rows, operands.x_rows(), expression("k", plan.problem.k), plan.prepared_columns(operands),
                      kRunColumns, prepare);
}

}  // namespace ptxgen::emitters
