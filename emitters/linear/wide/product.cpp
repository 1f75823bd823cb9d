#include "emitters/linear/wide/product.hpp"

namespace ptxgen::emitters {

using namespace dsl;

/// The product of a weight's scale and x's may overflow though the result is finite, since a sum of E4M3 products can
/// be as small as 2^-18. So scales of weights are multiplied by this, and the totals divided by it.
constexpr float kScaleHeadroom = 0x1p-20F;

WideProduct::WideProduct(Kernel& k, const WidePlan& plan, const LinearOperands& operands, const WeightTiles& weights,
                         const XTiles& x, const Rings& rings, const U32& warp)
    : k_(k),
      schedule_(plan.schedule),
      geometry_(plan.geometry),
      operands_(operands),
      weights_(weights),
      x_(x),
      rings_(rings),
      decoder_(decoder_for(plan.problem, schedule_)),
      warp_(warp),
      lane_(k.lane()) {
  const U32 first_row = warp / tile::kWarpgroupWarps * (schedule_.row_tiles * tile::kWarpgroupRows) +
                        warp % tile::kWarpgroupWarps * tile::kMmaRows;
  for (int i = 0; i < geometry_.sum_tiles; ++i)
    places_.emplace_back(k.lane(), std::vector<U32>{first_row + i % schedule_.row_tiles * tile::kWarpgroupRows}, 0,
                         schedule_.width);
}

std::vector<Value> WideProduct::multiply_run(const WideTask& task) const {
  Totals totals;
  while (std::ssize(totals) < geometry_.sum_tiles) totals.emplace_back(k_, schedule_.width / 2);
  switch (geometry_.product) {
    case WideRoute::Product::StoredBytes:
      schedule_.swapped ? as_swapped_bytes(task, totals) : as_bytes(task, totals);
      break;
    case WideRoute::Product::StoredFloats:
      as_stored_floats(task, totals);
      break;
    case WideRoute::Product::Warpgroups:
      by_warpgroups(task, totals);
      break;
    case WideRoute::Product::Warps:
      by_warps(task, totals);
      break;
  }
  std::vector<Value> sums;
  for (const RunningSums& row_tile : totals) std::ranges::copy(row_tile.get(), std::back_inserter(sums));
  return sums;
}

TileSums WideProduct::multiply(WideTask task) const {
  const int count = schedule_.width / 2;
  std::vector<Value> all = tile::sum_in_runs<Value>(k_, Range{task.steps}, geometry_.run_steps,
                                                    geometry_.sum_tiles * count, 0.0F, [&](const Range& run) {
                                                      task.steps = run;
                                                      return multiply_run(task);
                                                    });
  const float unit =
      geometry_.scales_sums ? 1 / kScaleHeadroom : (geometry_.bytes() ? 1 : decoder_->whole_unit(geometry_.type));
  // Adding zero keeps a negative unit from making zeros negative.
  for (Value& sum : all) sum = unit == 1 ? sum : fma(sum, unit, 0.0F);
  TileSums sums;
  for (auto first = all.begin(); first != all.end(); first += count)
    sums.push_back(places_[sums.size()].with({first, first + count}));
  return sums;
}

WideProduct::Rows WideProduct::rows_in(const Ptr& stage, const WideTask& task, const U32& step) const {
  Rows rows;
  for (int i = 0; i < geometry_.sum_tiles; ++i) {
    const U32 first = places_[i].first_rows()[0];
    const int branch = i / schedule_.row_tiles;
    rows.push_back({weights_.row(stage, task, step, branch, first, lane_.quad),
                    weights_.row(stage, task, step, branch, first, lane_.quad + 8)});
  }
  return rows;
}

WideProduct::ScalePair WideProduct::row_scales(const RowPair& rows, int span) const {
  const int column = span * geometry_.span_columns;
  return {weight_scale(rows[0], column), weight_scale(rows[1], column)};
}

F32 WideProduct::weight_scale(const WeightRow& row, int column) const {
  return decoder_->scaling(row, column).scale * (geometry_.scales_sums ? kScaleHeadroom : 1.0F);
}

F32 WideProduct::joint_scale(const F32& a, const F32& b) {
  return a.constant() || b.constant() ? a * b : compute({ptx::Op::MulTowardZero, Type::F32}, {a, b});
}

tile::Accumulator WideProduct::add_scaled(const tile::Accumulator& totals, const tile::Accumulator& sums,
                                          const ScalePair& of_rows, const std::vector<F32>& of_columns) {
  return totals.map([&](const tile::Accumulator::Sum& total) {
    const F32 of_column = of_columns.empty() ? F32{1.0F} : of_columns[total.own_column];
    return fma(sums(total.own_row, total.own_column), joint_scale(of_rows[total.own_row], of_column), total.value);
  });
}

void WideProduct::add_scaled(const RunningSums& totals, const RunningSums& sums, const ScalePair& of_rows,
                             const std::vector<F32>& of_columns) const {
  totals.set(add_scaled(places_[0].with(totals.get()), places_[0].with(sums.get()), of_rows, of_columns).values());
}

}  // namespace ptxgen::emitters
