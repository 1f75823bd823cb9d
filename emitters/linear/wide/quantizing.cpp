// The step that makes x ready for integer MMAs. A thread has a run of a row, and neighbouring lanes the rest of its
// span.
#include "emitters/kit/row_runs.hpp"
#include "emitters/linear/wide/side_steps.hpp"
#include "ptxgen/dsl/convert.hpp"
#include "ptxgen/tile/reduce.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;

struct QuantizedRun {
  Words codes;
  F32 scale;
};

QuantizedRun quantize(const RunValues& values, int lanes) {
  const F32 largest = float_of(tile::reduce_lanes(largest_bits(values), lanes, tile::largest));
  const F32 scale = fma(largest, 1.0F / 127, 0x1p-126F), inverse = reciprocal(scale);

  // The sum's low byte is the nearest whole number.
  const auto code = [&](int i) { return fma(values[i], inverse, 0x1.8p23F).reinterpret(Type::U32); };
  return {{pack_bytes(code, 0), pack_bytes(code, 4)}, scale};
}

F32 sum_of_codes(const Words& codes, int lanes) {
  U32 pair = 0;
  for (const U32& word : codes) {
    for (const U32& two : widen_bytes(word ^ in_all_bytes(0x80))) pair = pair + two;
  }
  const U32 both = tile::reduce_lanes(pair, lanes, tile::sum);
  return small_integer((both & 0xFFFF) + (both >> 16), 0x80 * kRunColumns * lanes);
}

}  // namespace

Launchable emit_quantizing(const WidePlan& plan, const std::string& name) {
  const WideGeometry& geometry = plan.geometry;
  const model::Element input = plan.problem.input;
  EntryBuilder k{plan.interface, name, plan.target, kRunThreads};
  const LinearOperands operands{k, plan.problem};
  const tile::Matrix prepared = plan.prepared_x(k, operands);
  const PreparedRow<U32> notes = plan.prepared_row(operands);

  const auto read = [&](const U32& row, const U32& column) -> QuantizedRun {
    // A run in the padding reads the first instead.
    const Pred exists = plan.has_column(operands, column);
    Run run = operands.run_at(select(exists, column, 0));
    run.valid_columns = select(exists, run.valid_columns, 0);
    const Ptr from = operands.x_row(row);
    if (!is_q8_1(input)) return quantize(load_values(input, from, run), geometry.span_columns / kRunColumns);
    return {load_run(input, from, run), half_to_float(load_q8_1_d(input, from, run.segment, exists), 0, Type::F16)};
  };
  const auto prepare = [&](const U32& row, const U32& column) {
    const auto [codes, scale] = read(row, column);
    const Ptr to = prepared.first.at(row, prepared.pitch);
    const auto note = [&](const U32& first, int columns, const U32& bits, int bytes) {
      store((to + first).at(column / columns, bytes), bits, bytes, column % columns == 0);
    };
    store_words(to + column, codes);
    note(notes.scales, geometry.span_columns, scale.reinterpret(Type::U32), 4);
    if (geometry.summed_columns == 0) return;
    const F32 sum = sum_of_codes(codes, geometry.summed_columns / kRunColumns);
    note(notes.sums, geometry.summed_columns,
         geometry.by_multiples ? Value{float_to_half(sum, Type::F16)} : sum.reinterpret(Type::U32),
         geometry.by_multiples ? 2 : 4);
  };
  return for_each_run(k, expression("m", plan.problem.m) * plan.problem.x_slots(), operands.x_rows(),
                      expression("k", plan.problem.k), plan.prepared_columns(operands), kRunColumns, prepare);
}

}  // namespace ptxgen::emitters
