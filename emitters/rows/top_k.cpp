// A block finds its row's entries one after another, each as the best of those behind the last. Thread i keeps the ith.
#include "emitters/rows/float_rows.hpp"
#include "emitters/rows/rows.hpp"
#include "ptxgen/dsl/convert.hpp"
#include "ptxgen/tile/reduce.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;
using model::Element;

constexpr int kScratchBytes = 4 * kWarpSize;
constexpr std::uint32_t kSign = 1U << 31, kAllOnes = ~0U;

/// In the order of the values, and above 0. Zeros are equal, and a NaN is above all.
U32 rank_of(const F32& value) {
  const U32 bits = select(value == 0.0F, 0, value.reinterpret(Type::U32));
  return select(bits_of(abs(value)) > kExponentBits, kAllOnes, select(bits < kSign, bits | kSign, bits ^ kAllOnes));
}

/// The column of the entry that this thread keeps, and of the first.
std::array<U32, 2> choose(Kernel& k, const RowsOfX& x, int count) {
  const Var last_rank{k, kAllOnes}, next_column{k, 0}, kept{k, 0}, first{k, 0};
  k.loop("chosen", {0, count}, [&](const U32& index) {
    const Var own_rank{k, 0}, own_column{k, kAllOnes};
    x.for_each_value(k, [&](const U32& column, const F32& value) {
      const U32 rank = rank_of(value);
      const Pred is_left = (rank < last_rank.get()) | ((rank == last_rank.get()) & (column >= next_column.get()));
      const Pred is_better = is_left & (rank > own_rank.get());
      own_column.set(select(is_better, column, own_column.get()));
      own_rank.set(select(is_better, rank, own_rank.get()));
    });
    const U32 rank = tile::reduce_warps(k, {own_rank.get()}, {k.threads()}, k.shared_memory(), tile::largest)[0];
    const U32 column = tile::reduce_warps(k, {select(own_rank.get() == rank, own_column.get(), kAllOnes)},
                                          {k.threads()}, k.shared_memory() + kScratchBytes, tile::least)[0];
    last_rank.set(rank);
    next_column.set(column + 1);
    kept.set(select(k.thread() == index, column, kept.get()));
    first.set(select(index == 0, column, first.get()));
  });
  return {kept.get(), first.get()};
}

}  // namespace

void describe(const TopKProblem& problem, model::Kernel& kernel) {
  const auto [m, k] = describe(problem.x, kernel, problem.top_k);
  kernel.operands.push_back(matrix("ids", model::OperandRole::Output, Element::I32, m, problem.top_k));
  kernel.operands.push_back(matrix("values", model::OperandRole::Output, Element::F32, m, problem.top_k));
}

Emitted emit(const TopKProblem& problem, const Job& job) {
  const int threads =
      std::max(threads_for_row(problem.x.k.max), static_cast<int>(std::bit_ceil<unsigned>(problem.top_k)));
  EntryBuilder k{job.interface, job.entry_prefix(), job.target(), threads};
  const RowsOfX x{k, problem.x};
  const Ptr ids = k.operand("ids"), values = k.operand("values");
  const Pred keeps = k.thread() < problem.top_k;
  k.let_next_kernel_start();
  k.wait_for_previous_kernel();

  const auto [kept, first] = choose(k, x, problem.top_k);
  F32 value = load_float(problem.x.input, x.row(k.block()), kept);
  if (problem.softmax != TopKProblem::Softmax::None) {
    k.phase("Softmax");
    const F32 largest = load_float(problem.x.input, x.row(k.block()), first), power = exponential(value - largest);
    const bool over_all = problem.softmax == TopKProblem::Softmax::All;
    const Var own{k, select(keeps & Pred{!over_all}, power, 0.0F)};
    if (over_all)
      x.for_each_value(k,
                       [&](const U32& /*column*/, const F32& any) { own.set(own.get() + exponential(any - largest)); });
    value = power * reciprocal(tile::reduce_warps(k, {own.get()}, {threads}, k.shared_memory(), tile::sum)[0]);
  }
  store(ids.at(k.block(), 4 * problem.top_k).at(k.thread(), 4), kept, 4, keeps);
  store_float(Element::F32, values.at(k.block(), 4 * problem.top_k), k.thread(), value, keeps);
  return single_launch(job, to_string(problem.x), k.finish({expression("m", problem.x.m), 1, 1}, 2 * kScratchBytes));
}

}  // namespace ptxgen::emitters
