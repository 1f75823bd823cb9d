#include <limits>

#include "emitters/rows/float_rows.hpp"
#include "emitters/rows/rows.hpp"
#include "ptxgen/dsl/convert.hpp"
#include "ptxgen/tile/reduce.hpp"

namespace ptxgen::emitters {

using namespace dsl;

constexpr int kReductionBytes = 4 * kWarpSize;

void describe(const SoftmaxProblem& problem, model::Kernel& kernel) {
  const auto [m, k] = describe(problem.x, kernel);
  kernel.operands.push_back(matrix("y", model::OperandRole::Output, problem.output, m, k));
}

// A block reads its row three times, which L1 serves.
Emitted emit(const SoftmaxProblem& problem, const Job& job) {
  EntryBuilder k{job.interface, job.entry_prefix(), job.target(), threads_for_row(problem.x.k.max)};
  const RowsOfX x{k, problem.x};
  const Ptr y = k.operand("y").at(k.block(), dense_pitch(problem.output, x.k));
  k.let_next_kernel_start();
  k.wait_for_previous_kernel();

  k.phase("Find the largest value");
  const Var own_largest{k, -std::numeric_limits<float>::infinity()};
  x.for_each_value(k, [&](const U32& /*column*/, const F32& value) { own_largest.set(max(own_largest.get(), value)); });
  const F32 largest = tile::reduce_warps(k, {own_largest.get()}, {k.threads()}, k.shared_memory(), tile::largest)[0];

  k.phase("Add the powers");
  const Var own_sum{k, 0.0F};
  x.for_each_value(
      k, [&](const U32& /*column*/, const F32& value) { own_sum.set(own_sum.get() + exponential(value - largest)); });
  const F32 sum =
      tile::reduce_warps(k, {own_sum.get()}, {k.threads()}, k.shared_memory() + kReductionBytes, tile::sum)[0];

  k.phase("Store their shares");
  const F32 inverse = reciprocal(sum);
  x.for_each_value(k, [&](const U32& column, const F32& value) {
    store_float(problem.output, y, column, exponential(value - largest) * inverse);
  });
  return single_launch(job, to_string(problem.x), k.finish({expression("m", problem.x.m), 1, 1}, 2 * kReductionBytes));
}

}  // namespace ptxgen::emitters
