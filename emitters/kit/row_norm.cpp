#include "emitters/kit/row_norm.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include "emitters/kit/row_runs.hpp"
#include "ir/dsl/convert.hpp"
#include "ir/tile/running_sums.hpp"
namespace ptxgen::emitters {
namespace {

using namespace dsl;
using Values = std::vector<Value>;

constexpr int kMostThreads = 512;

/// A thread keeps so many of its runs in registers, and reads any others twice.
constexpr int kMostHeldRuns = 3;

/// Squares may overflow. So those of the values times this are added too, and serve if the others did.
constexpr float kShrink = 0x1p-80F;

Values with_squares(Values sums, const Values& values) {
  for (const Value& value : values) {
    sums[0] = fma(value, value, sums[0]);
    sums[1] = fma(value * kShrink, value * kShrink, sums[1]);
  }
  return sums;
}

}  // namespace

int RowNorm::threads_for(std::int64_t columns) {
  const auto runs = static_cast<std::uint64_t>((columns - 1) / ColumnRun::kColumns + 1);
  return static_cast<int>(std::clamp<std::uint64_t>(std::bit_ceil(runs) / 2, kWarpSize, kMostThreads));
}

void RowNorm::prefetch_weights(Kernel& k) const {
  if (!k.target().has(ptx::Feature::DependentLaunch)) return;
  const int size = info(input).block_bytes;
  const U32 column = k.thread() * (kPrefetchBytes / size);
  prefetch(weights.at(column, size), column < columns);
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
  Values sums{0.0F, 0.0F};
  for (int first = 0; first < most_columns && std::ssize(held) < kMostHeldRuns; first += pass_columns) {
    const ColumnRun run{own + first, columns};
    held.push_back({run, run.load(input, from), run.load(input, weights)});
    sums = with_squares(sums, held.back().values);
  }
  const auto for_other_runs = [&](const std::function<void(const ColumnRun&)>& body) {
    if (most_columns <= kMostHeldRuns * pass_columns) return;
    k.loop("columns", {own + kMostHeldRuns * pass_columns, columns, pass_columns},
           [&](const U32& first) { body({first, columns}); });
  };
  const tile::RunningSums<Value> squares(k, 2);
  squares.set(sums);
  for_other_runs([&](const ColumnRun& run) { squares.add(with_squares({0.0F, 0.0F}, run.load(input, from))); });
  sums = reduce_warps(k, squares.get(), warps, scratch, tile::sum);

  const F32 share = 1.0F / to_float(columns), plain = fma(sums[0], share, std::max(epsilon, 0x1p-126F));
  const Pred fits = plain < std::numeric_limits<float>::infinity();
  const F32 shrink = select(fits, 1.0F, kShrink), inverse = inverse_root(select(fits, plain, sums[1] * share));
  const auto finish = [&](const Held& part) {
    Values results(ColumnRun::kColumns);
    for (int i = 0; i < ColumnRun::kColumns; ++i) results[i] = part.values[i] * shrink * inverse * part.weights[i];
    part.run.store(output, to, results);
  };
  std::ranges::for_each(held, finish);
  for_other_runs([&](const ColumnRun& run) { finish({run, run.load(input, from), run.load(input, weights)}); });
  k.barrier(warps.barrier, warps.threads);
}

}  // namespace ptxgen::emitters
