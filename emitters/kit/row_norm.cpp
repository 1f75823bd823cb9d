#include "emitters/kit/row_norm.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include "emitters/kit/row_runs.hpp"
#include "ptxgen/dsl/convert.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;
using Values = std::vector<Value>;

constexpr int kMostThreads = 512;

/// A thread keeps so many of its runs in registers, and reads any others twice.
constexpr int kMostHeldRuns = 4;

/// If the squares overflow, they are added again for the values times this.
constexpr float kShrink = 0x1p-80F;

Value sum_of_squares(const Values& values, float factor) {
  Value sum = 0.0F;
  for (const Value& value : values) {
    const Value scaled = factor == 1 ? value : value * factor;
    sum = fma(scaled, scaled, sum);
  }
  return sum;
}

}  // namespace

int RowNorm::threads_for(std::int64_t columns) {
  const auto runs = static_cast<std::uint64_t>((columns - 1) / ColumnRun::kColumns + 1);
  return static_cast<int>(std::clamp<std::uint64_t>(std::bit_ceil(runs) / 2, kWarpSize, kMostThreads));
}

void RowNorm::write(Kernel& k, const Ptr& from, const Ptr& to) const {
  const int pass_columns = warps.threads * ColumnRun::kColumns;
  const U32 own = k.thread().at_most(warps.threads - 1) * ColumnRun::kColumns;
  const auto most_columns = static_cast<std::int64_t>(columns.facts().max);

  struct Held {
    ColumnRun run;
    Values values, weights;
  };
  std::vector<Held> held;
  Values sums;
  for (int first = 0; first < most_columns && std::ssize(held) < kMostHeldRuns; first += pass_columns) {
    const ColumnRun run{own + first, columns};
    held.push_back({run, run.load(input, from), run.load(input, weights)});
    sums.push_back(sum_of_squares(held.back().values, 1));
  }
  const auto for_runs_from = [&](int first_run, const std::function<void(const ColumnRun&)>& body) {
    if (most_columns <= first_run * pass_columns) return;
    k.loop("columns", {own + first_run * pass_columns, columns, pass_columns},
           [&](const U32& first) { body({first, columns}); });
  };
  const auto mean_square = [&](const Value& of_held, int first_run, float factor, const Ptr& of_warps) {
    const Var squares{k, of_held};
    for_runs_from(first_run, [&](const ColumnRun& run) {
      squares.set(squares.get() + sum_of_squares(run.load(input, from), factor));
    });
    return reduce_warps(k, {squares.get()}, warps, of_warps, tile::sum)[0] * (1.0F / to_float(columns));
  };
  const Var mean{k,
                 mean_square(tile::reduce(sums, tile::sum), kMostHeldRuns, 1, scratch) + std::max(epsilon, 0x1p-126F)};
  const Pred fits = mean.get() < std::numeric_limits<float>::infinity();
  k.when(!fits, [&] { mean.set(mean_square(0.0F, 0, kShrink, scratch + kScratchBytes / 2)); });

  const F32 shrink = select(fits, 1.0F, kShrink), inverse = inverse_root(mean.get());
  const auto finish = [&](const Held& part) {
    Values results(ColumnRun::kColumns);
    for (int i = 0; i < ColumnRun::kColumns; ++i) results[i] = part.values[i] * shrink * inverse * part.weights[i];
    part.run.store(output, to, results);
  };
  std::ranges::for_each(held, finish);
  for_runs_from(kMostHeldRuns,
                [&](const ColumnRun& run) { finish({run, run.load(input, from), run.load(input, weights)}); });
}

}  // namespace ptxgen::emitters
