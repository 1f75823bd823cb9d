#include "emitters/kit/row_norm.hpp"

#include <limits>

#include "emitters/kit/scalars.hpp"
#include "ir/dsl/convert.hpp"
#include "ir/tile/reduce.hpp"
#include "ir/tile/running_sums.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;
using Values = std::vector<Value>;

/// A thread keeps so many of its runs in registers, and reads any others twice.
constexpr int kMostHeldRuns = 3;

/// Squares may overflow. So those of the values times this are added too, and serve if the others did.
constexpr float kShrink = 0x1p-80F;

/// A thread's neighbouring columns.
class Run {
 public:
  Run(const U32& first, const U32& end) : first_(first), end_(end) {}

  Values load(model::Element element, const Ptr& row) const {
    Values all;
    for_each_part(element, row, [&](int /*first*/, const std::vector<Ptr>& places, const Pred& exists) {
      std::ranges::copy(load_scalars(element, places, exists), std::back_inserter(all));
    });
    return all;
  }

  void store(model::Element element, const Ptr& row, const Values& values) const {
    for_each_part(element, row, [&](int first, const std::vector<Ptr>& places, const Pred& exists) {
      store_scalars(element, places, {values.begin() + first, values.begin() + first + std::ssize(places)}, exists);
    });
  }

 private:
  /// The columns of a part all exist, or none does.
  void for_each_part(model::Element element, const Ptr& row, const auto& visit) const {
    const int together = end_.alignment(RowNorm::kRunColumns), size = info(element).block_bytes;
    for (int first = 0; first < RowNorm::kRunColumns; first += together) {
      std::vector<Ptr> places(together);
      for (int i = 0; i < together; ++i) places[i] = row.at(first_, size) + (first + i) * size;
      visit(first, places, first_ + first < end_);
    }
  }

  U32 first_, end_;
};

Values with_squares(Values sums, const Values& values) {
  for (const Value& value : values) {
    sums[0] = fma(value, value, sums[0]);
    sums[1] = fma(value * kShrink, value * kShrink, sums[1]);
  }
  return sums;
}

/// Every thread gets the same totals.
Values add_over_threads(Kernel& k, const RowNorm& norm, const Values& sums) {
  const auto over_lanes = [](const Value& own) { return tile::reduce_lanes(own, kWarpSize, tile::sum); };
  const U32 warp = k.thread().at_most(norm.threads - 1) / kWarpSize;
  store_words(norm.scratch.at(warp, 8),
              {over_lanes(sums[0]).reinterpret(Type::U32), over_lanes(sums[1]).reinterpret(Type::U32)}, k.lane() == 0);
  k.barrier(norm.barrier, norm.threads);
  std::array<Values, 2> of_warps;
  for (int other = 0; other < norm.threads / kWarpSize; ++other) {
    const Words words = load_words(norm.scratch + other * 8, 8);
    for (const int i : {0, 1}) of_warps[i].push_back(words[i].reinterpret(Type::F32));
  }
  return {tile::reduce(of_warps[0], tile::sum), tile::reduce(of_warps[1], tile::sum)};
}

}  // namespace

void RowNorm::write(Kernel& k, const Ptr& from, const Ptr& to) const {
  const int pass_columns = threads * kRunColumns;
  const U32 own = k.thread().at_most(threads - 1) * kRunColumns;
  const auto most_columns = static_cast<std::int64_t>(columns.facts().max);

  struct Held {
    Run run;
    Values values, weights;
  };
  std::vector<Held> held;
  Values sums{0.0F, 0.0F};
  for (int first = 0; first < most_columns && std::ssize(held) < kMostHeldRuns; first += pass_columns) {
    const Run run{own + first, columns};
    held.push_back({run, run.load(input, from), run.load(input, weights)});
    sums = with_squares(sums, held.back().values);
  }
  const auto for_other_runs = [&](const std::function<void(const Run&)>& body) {
    if (most_columns <= kMostHeldRuns * pass_columns) return;
    k.loop("columns", {own + kMostHeldRuns * pass_columns, columns, pass_columns},
           [&](const U32& first) { body({first, columns}); });
  };
  const tile::RunningSums<Value> squares(k, 2);
  squares.set(sums);
  for_other_runs([&](const Run& run) { squares.add(with_squares({0.0F, 0.0F}, run.load(input, from))); });
  sums = add_over_threads(k, *this, squares.get());

  const F32 share = 1.0F / to_float(columns), plain = fma(sums[0], share, std::max(epsilon, 0x1p-126F));
  const Pred fits = plain < std::numeric_limits<float>::infinity();
  const F32 shrink = select(fits, 1.0F, kShrink), inverse = inverse_root(select(fits, plain, sums[1] * share));
  const auto finish = [&](const Held& part) {
    Values results(kRunColumns);
    for (int i = 0; i < kRunColumns; ++i) results[i] = part.values[i] * shrink * inverse * part.weights[i];
    part.run.store(output, to, results);
  };
  std::ranges::for_each(held, finish);
  for_other_runs([&](const Run& run) { finish({run, run.load(input, from), run.load(input, weights)}); });
  k.barrier(barrier, threads);
}

}  // namespace ptxgen::emitters
