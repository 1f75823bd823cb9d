#include "emitters/linear/plain/plain.hpp"

#include <bit>

#include "emitters/linear/batch.hpp"
#include "ir/tile/running_sums.hpp"
#include "ptxgen/dsl/convert.hpp"
#include "ptxgen/tile/reduce.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;

constexpr int kRunsPerSegment = kSegmentColumns / kRunColumns;
constexpr int kWarpColumns = kWarpSize * kRunColumns;

/// Sums `weight_rows` x `x_rows` dot products, each over one lane's runs. Rows past the end repeat the last one.
std::vector<F32> multiply(Kernel& k, const LinearOperands& operands, const LinearProblem& problem,
                          const PlainSchedule& schedule, const U32& first_weight_row, const Batch& batch, int branch,
                          const Range& columns) {
  const RunDecoder decoder{k, problem.weight};
  const tile::RunningSums<F32> sums(k, schedule.x_rows * schedule.weight_rows);

  k.loop("columns", columns, [&](const U32& column) {
    const U32 valid = operands.run_length(column);
    const Run run{column / kSegmentColumns, k.lane() % kRunsPerSegment, valid, decoder.splits_runs()};
    std::vector<RunValues> weights(schedule.weight_rows);
    for (int w = 0; w < schedule.weight_rows; ++w) {
      const U32 row = min(first_weight_row + w, operands.n - 1);
      weights[w] = decoder.weights(operands.weight_row({batch.matrix(), branch}, row), run);
    }
    std::vector<F32> run_sums;
    for (int row = 0; row < schedule.x_rows; ++row) {
      const RunValues x = operands.x_values(batch.x_row(row), run);
      for (const RunValues& w : weights) {
        // A run is summed apart, so that the long sum is rounded an eighth as often.
        Value sum = w[0] * x[0];
        for (int i = 1; i < kRunColumns; ++i) sum = fma(w[i], x[i], sum);
        run_sums.emplace_back(sum);
      }
    }
    sums.add(run_sums);
  });
  return sums.get();
}

}  // namespace

Settings settings_of(PlainSchedule& s) {
  return {{"warps", &s.warps}, {"weight_rows", &s.weight_rows}, {"x_rows", &s.x_rows}};
}

std::optional<std::string> refusal(const LinearProblem& problem, const PlainSchedule& schedule) {
  for (const unsigned count : {schedule.warps, schedule.weight_rows, schedule.x_rows}) {
    if (count > 8 || !std::has_single_bit(count)) return "warps, weight_rows and x_rows must each be 1, 2, 4 or 8";
  }
  if (schedule.weight_rows * schedule.x_rows > kWarpSize) return "weight_rows times x_rows must be at most 32";
  if (problem.routed() && schedule.x_rows != 1) return "x_rows must be 1 with routing";
  return std::nullopt;
}

Launches emit(const Job& job, const std::string& name, const LinearProblem& problem, const PlainSchedule& schedule) {
  EntryBuilder k{job.interface, name, job.target(), schedule.warps * kWarpSize};
  k.set_blocks_per_sm(2);  // left to itself, ptxas spills to fit more
  const LinearOperands operands{k, problem};
  const int run_steps = tile::kMostRoundedTerms / problem.run_shortening();
  const int block_rows = schedule.warps * schedule.weight_rows;
  const U32 first_weight_row =
      k.block(0).at_most((problem.n.max - 1) / block_rows) * block_rows + k.warp() * schedule.weight_rows;

  k.wait_for_previous_kernel();
  k.let_next_kernel_start();
  const bool grid_covers_m = Batch::most(problem, schedule.x_rows) <= kMostBlocksY;
  const Range batches{k.block(1), Batch::count(problem, operands, schedule.x_rows),
                      grid_covers_m ? U32{kMostBlocksY} : k.blocks(1)};
  k.loop("batches", batches, [&](const U32& index) {
    const Batch batch{problem, operands, schedule.x_rows, index};
    std::vector<F32> mine(problem.branches());
    for (int branch = 0; branch < problem.branches(); ++branch) {
      k.phase("Multiply");
      const std::vector<F32> sums = tile::sum_in_runs<F32>(
          k, {k.lane() * kRunColumns, operands.k, kWarpColumns},
          problem.k.max > kWarpColumns * run_steps ? run_steps : 0, schedule.x_rows * schedule.weight_rows, 0.0F,
          [&](const Range& columns) {
            return multiply(k, operands, problem, schedule, first_weight_row, batch, branch, columns);
          });
      k.phase("Sum across the warp; lane i keeps sum i");
      for (std::size_t i = 0; i < sums.size(); ++i)
        mine[branch] = select(k.lane() == i, tile::reduce_lanes(sums[i], kWarpSize, tile::sum), mine[branch]);
    }
    const U32 token = k.lane() / schedule.weight_rows, column = first_weight_row + k.lane() % schedule.weight_rows;
    batch.store(token, column, mine, (token < schedule.x_rows) & (column < operands.n));
  });
  return {.product = k.finish({ceil_div(expression("n", problem.n), block_rows),
                               min(Batch::count(problem, schedule.x_rows), kMostBlocksY), 1})};
}

}  // namespace ptxgen::emitters
