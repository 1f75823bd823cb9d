#include "emitters/matmul/wide/product.hpp"

namespace ptxgen::emitters {

using namespace dsl;

/// Scales of weights are lowered by this, and the totals raised again. Where their product with a scale of x still
/// overflows, so does the result, since no sum of E4M3 products lies between 0 and 2^-18.
constexpr float kScaleHeadroom = 0x1p-20F;

U32 first_row_of(const WideSchedule& schedule, const U32& warp, int row_tile) {
  return (warp / tile::kGroupWarps * schedule.row_tiles + row_tile) * tile::kGroupRows +
         warp % tile::kGroupWarps * tile::kMmaRows;
}

WideProduct::WideProduct(Kernel& k, const WidePlan& plan, const LinearOperands& operands, const WeightTiles& weights,
                         const XTiles& x, const Rings& rings, const U32& warp)
    : k_(k),
      schedule_(plan.schedule),
      geometry_(plan.geometry),
      operands_(operands),
      weights_(weights),
      x_(x),
      rings_(rings),
      decoder_((schedule_.shuffled ? make_shuffled_decoder : make_decoder)(plan.problem.weight)),
      mma_(k),
      warp_(warp),
      lane_(k.lane()) {}

Sums WideProduct::multiply_run(const WideTask& task) const {
  Totals totals;
  while (std::ssize(totals) < geometry_.sum_tiles) totals.emplace_back(k_, schedule_.columns / 2);
  switch (geometry_.product) {
    case WideRoute::Product::Bytes:
      schedule_.swapped ? as_swapped_bytes(task, totals) : as_bytes(task, totals);
      break;
    case WideRoute::Product::Halves:
      as_halves(task, totals);
      break;
    case WideRoute::Product::Warpgroups:
      by_warpgroups(task, totals);
      break;
    case WideRoute::Product::Warps:
      by_warps(task, totals);
      break;
  }
  Sums sums;
  for (const RunningSums& row_tile : totals) std::ranges::copy(row_tile.get(), std::back_inserter(sums));
  return sums;
}

TileSums WideProduct::multiply(WideTask task) const {
  const int count = schedule_.columns / 2;
  Sums all = tile::sum_in_runs<F32>(k_, Range{task.steps}, geometry_.run_steps, geometry_.sum_tiles * count, 0.0F,
                                    [&](const Range& run) {
                                      task.steps = run;
                                      return multiply_run(task);
                                    });
  const float unit = geometry_.scales_sums ? 1 / kScaleHeadroom : (geometry_.bytes() ? 1 : decoder_->pair_unit());
  // Adding zero keeps a negative unit from making zeros negative.
  for (F32& sum : all) sum = unit == 1 ? sum : F32{fma(sum, unit, 0.0F)};
  TileSums sums;
  for (auto first = all.begin(); first != all.end(); first += count) sums.emplace_back(first, first + count);
  return sums;
}

void WideProduct::fence(const tile::RingShape& ring) const {
  if (!ring.bulk_copies) k_.emit({ptx::Op::FenceProxyAsync});
}

void WideProduct::with_weights(const WideTask& task, const U32& step,
                               const std::function<void(const Ptr&, const Rows&)>& body) const {
  rings_.weights.drain([&](const Ptr& stage) {
    Rows rows;
    for (int i = 0; i < geometry_.sum_tiles; ++i) {
      const U32 first = first_row_of(schedule_, warp_, i % schedule_.row_tiles);
      const int plane = i / schedule_.row_tiles;
      rows.push_back({weights_.row(stage, task, step, plane, first, lane_.quad),
                      weights_.row(stage, task, step, plane, first, lane_.quad + 8)});
    }
    body(stage, rows);
  });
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

Sums WideProduct::add_scaled(Sums totals, const Sums& sums, const ScalePair& of_rows,
                             const std::vector<F32>& of_columns) {
  for (std::size_t i = 0; i < totals.size(); ++i) {
    const F32 of_column = of_columns.empty() ? F32{1.0F} : of_columns[i / 4 * 2 + i % 2];
    totals[i] = fma(sums[i], joint_scale(of_rows[i / 2 % 2], of_column), totals[i]);
  }
  return totals;
}

}  // namespace ptxgen::emitters
