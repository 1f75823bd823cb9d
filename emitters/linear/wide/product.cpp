#include "emitters/linear/wide/product.hpp"

#include <stdexcept>

#include "ptxgen/dsl/convert.hpp"

namespace ptxgen::emitters {

using namespace dsl;

/// The product of a weight's scale and x's may overflow though the result is finite, since a sum of E4M3 products can
/// be as small as 2^-18. So scales of weights are multiplied by this, and the totals divided by it.
constexpr float kScaleHeadroom = 0x1p-20F;

WideProduct::WideProduct(Kernel& k, const WidePlan& plan, const LinearOperands& operands, const WeightTiles& weights,
                         const XTiles& x, const Rings& rings, const U32& warp, int width)
    : k_(k),
      schedule_(plan.schedule),
      geometry_(plan.geometry),
      operands_(operands),
      weights_(weights),
      x_(x),
      rings_(rings),
      decoder_(make_decoder(plan.problem.weight)),
      warp_(warp),
      width_(width),
      lane_(k.lane()),
      places_(plan.places(k.lane(), warp, 0, width)) {}

std::vector<Value> WideProduct::multiply_run(const WideTask& task) const {
  Totals totals;
  while (std::ssize(totals) < geometry_.sum_tiles) totals.emplace_back(k_, width_ / 2);
  switch (geometry_.product) {
    case WideRoute::Product::StoredBytes:
      schedule_.swapped ? as_swapped_bytes(task, totals) : as_bytes(task, totals);
      break;
    case WideRoute::Product::StoredFloats:
      as_stored_floats(task, totals);
      break;
    case WideRoute::Product::Decoded:
      return of_decoded(task, totals);
    case WideRoute::Product::Integers:
    case WideRoute::Product::SmallFloats:
      throw std::logic_error("only warps multiply these");
  }
  return values_of(sums_in(totals));
}

TileSums WideProduct::multiply(WideTask task) const {
  std::vector<Value> all = tile::sum_in_runs<Value>(k_, Range{task.steps}, geometry_.run_steps,
                                                    geometry_.sum_tiles * width_ / 2, 0.0F, [&](const Range& run) {
                                                      task.steps = run;
                                                      return multiply_run(task);
                                                    });
  for (Value& sum : all) sum = sum * (geometry_.scales_sums ? 1 / kScaleHeadroom : 1.0F);
  TileSums sums = with_values(places_, all);
  for (tile::Accumulator& row_tile : sums)
    row_tile = row_tile.map([&](const tile::Accumulator::Sum& sum) { return sum.value * x_.unit(task, sum.column); });
  return sums;
}

TileSums WideProduct::sums_in(const Totals& totals) const {
  TileSums sums;
  for (const RunningSums& row_tile : totals) sums.push_back(places_[sums.size()].with(row_tile.get()));
  return sums;
}

WideProduct::ScalePair WideProduct::row_scales(const RowPair& rows, int span) const {
  const int column = span * geometry_.span_columns;
  return {weight_scale(rows[0], column), weight_scale(rows[1], column)};
}

F32 WideProduct::weight_scale(const WeightRow& row, int column) const {
  return decoder_->scaling(row, column).scale * (geometry_.scales_sums ? kScaleHeadroom : 1.0F);
}

tile::Accumulator WideProduct::add_scaled(const tile::Accumulator& totals, const tile::Accumulator& sums,
                                          const ScalePair& of_rows, const std::vector<F32>& of_columns) {
  return totals.map([&](const tile::Accumulator::Sum& total) {
    const F32 of_column = of_columns.empty() ? F32{1.0F} : of_columns[total.own_column];
    return fma(sums(total.own_row, total.own_column), finite_product(of_rows[total.own_row], of_column), total.value);
  });
}

void WideProduct::add_scaled(const RunningSums& totals, const RunningSums& sums, const ScalePair& of_rows,
                             const std::vector<F32>& of_columns) const {
  totals.set(add_scaled(places_[0].with(totals.get()), places_[0].with(sums.get()), of_rows, of_columns).values());
}

}  // namespace ptxgen::emitters
