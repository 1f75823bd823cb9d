#include "emitters/matmul/plain.hpp"

#include <fmt/format.h>

#include "emitters/formats/activations.hpp"
#include "emitters/matmul/operands.hpp"
#include "ir/dsl/convert.hpp"
#include "ir/tile/reduce.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;

constexpr int kRunsPerGroup = kGroupColumns / kRunColumns;

/// One lane's run of every row.
struct RunPlace {
  U32 column, group, run, valid_columns;
};

RunValues load_weights(const Decoder& decoder, const model::WeightFormat& format, const WeightRow& row,
                       const RunPlace& at) {
  const U32 valid_bytes = at.valid_columns * decoder.run_bytes() / kRunColumns;
  const Words bytes = load_words(row.codes + decoder.run_offset(at.group, at.run), decoder.run_bytes(), valid_bytes);
  const Words codes = decoder.decode(bytes, at.group, Type::F16);
  const bool one_scale = !format.scales || format.scales->columns % kRunColumns == 0;

  RunValues weights;
  for (int i = 0; i < kRunColumns; ++i) {
    const int offset = decoder.order()[i];
    const Scaling scaling =
        decoder.scaling(row, one_scale ? at.column : U32{at.column + min(offset, at.valid_columns - 1)});
    const F32 code = half_to_float(codes[i / 2], i % 2, Type::F16), unit = power_of_two(decoder.exponent(Type::F16));
    // An f16 block scale has room for the unit. A planar scale may be as large as f32 allows.
    weights[offset] = scaling.minimum ? fma(code, scaling.scale * (scaling.block_scale * unit),
                                            -F32{*scaling.minimum * scaling.block_minimum})
                                      : code * unit * (scaling.scale * scaling.block_scale);
  }
  return weights;
}

/// Sums `weight_rows` x `x_rows` dot products, each over one lane's runs. Rows past the end repeat the last one.
std::vector<Var> multiply(Kernel& k, const LinearOperands& operands, const LinearProblem& problem,
                          const PlainSchedule& schedule, const U32& first_weight_row, const U32& first_x_row) {
  const auto decoder = make_decoder(problem.weight);
  std::vector<Var> sums;
  sums.reserve(schedule.x_rows * schedule.weight_rows);
  for (int i = 0; i < schedule.x_rows * schedule.weight_rows; ++i) sums.emplace_back(k, 0.0F);

  k.loop("runs", {k.lane() * kRunColumns, operands.k, kWarpSize * kRunColumns}, [&](const U32& column) {
    const U32 valid =
        (operands.k % kRunColumns).is(0) ? U32{kRunColumns} : operands.columns_below_k(column, kRunColumns);
    const RunPlace at{column, column / kGroupColumns, k.lane() % kRunsPerGroup, valid};
    std::vector<RunValues> weights(schedule.weight_rows);
    for (int w = 0; w < schedule.weight_rows; ++w) {
      weights[w] =
          load_weights(*decoder, problem.weight, operands.weight_row(min(first_weight_row + w, operands.n - 1)), at);
    }
    std::vector<Value> updated;
    for (int row = 0; row < schedule.x_rows; ++row) {
      const RunValues x = operands.x_values(min(first_x_row + row, operands.m - 1), at.group, at.run, valid);
      for (const RunValues& w : weights) {
        // A run is summed apart, so that the long sum is rounded an eighth as often.
        Value sum = w[0] * x[0];
        for (int i = 1; i < kRunColumns; ++i) sum = fma(w[i], x[i], sum);
        updated.push_back(sums[updated.size()].get() + sum);
      }
    }
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i].set(updated[i]);
  });
  return sums;
}

}  // namespace

std::string to_string(const PlainSchedule& schedule) {
  return fmt::format("warps={} weight_rows={} x_rows={}", schedule.warps, schedule.weight_rows, schedule.x_rows);
}

Launchable emit_plain(const model::Kernel& interface, const std::string& name, const LinearProblem& problem,
                      const PlainSchedule& schedule, const ptx::Target& target) {
  EntryBuilder k{interface, name, target, schedule.warps * kWarpSize};
  k.set_blocks_per_sm(2);  // left to itself, ptxas spills to fit more
  const LinearOperands operands{k, problem};
  const int block_rows = schedule.warps * schedule.weight_rows;
  const U32 first_weight_row =
      k.block(0).at_most((problem.n.max - 1) / block_rows) * block_rows + k.warp() * schedule.weight_rows;

  k.wait_for_previous_kernel();
  k.let_next_kernel_start();
  const bool grid_covers_m = problem.m.max <= std::int64_t{kMostBlocksY} * schedule.x_rows;
  const Range x_tiles{k.block(1) * schedule.x_rows, operands.m,
                      (grid_covers_m ? U32{kMostBlocksY} : k.blocks(1)) * schedule.x_rows};
  k.loop("x_tiles", x_tiles, [&](const U32& first_x_row) {
    k.phase("Multiply");
    const std::vector<Var> sums = multiply(k, operands, problem, schedule, first_weight_row, first_x_row);

    k.phase("Sum across the warp; lane i stores sum i");
    F32 mine = 0.0F;
    for (std::size_t i = 0; i < sums.size(); ++i) {
      mine = select(k.lane() == i, tile::reduce_lanes(sums[i].get(), kWarpSize, tile::sum), mine);
    }
    const U32 row = first_x_row + k.lane() / schedule.weight_rows,
              column = first_weight_row + k.lane() % schedule.weight_rows;
    store_float(problem.output, operands.y_row(row), column, mine * operands.alpha,
                (k.lane() < sums.size()) & (row < operands.m) & (column < operands.n));
  });
  return k.finish({ceil_div(expression("n", problem.n), block_rows),
                   min(ceil_div(expression("m", problem.m), schedule.x_rows), kMostBlocksY), 1});
}

}  // namespace ptxgen::emitters
