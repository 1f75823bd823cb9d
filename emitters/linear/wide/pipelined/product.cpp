#include "emitters/linear/wide/pipelined/product.hpp"

#include "ptxgen/dsl/convert.hpp"

namespace ptxgen::emitters {

using namespace dsl;
using tile::Accumulator;
using tile::FragmentA;
using tile::kMmaDepth;
using Sum = Accumulator::Sum;

namespace {

/// Adds `kMmaDepth` columns to the sums of all row tiles, which share their loads of x. It is one of the turn's pauses.
void add_slice(const WarpProduct& product, TileSums& sums, const std::function<std::vector<FragmentA>(std::size_t)>& a,
               const Ptr& x_stage, int depth) {
  std::vector<U32> first_rows;
  for (const Accumulator& row_tile : sums) first_rows.push_back(row_tile.first_rows()[0]);
  Accumulator all =
      Accumulator{product.k.lane(), first_rows, sums[0].first_column(), product.plan.schedule.warp_width()}.with(
          values_of(sums));
  add_warp_product(all, product.plan.geometry.type, a, product.x.staged(x_stage), depth,
                   [&] { product.pipeline.copy_some(); });
  sums = with_values(sums, all.values());
}

TileSums map_sums(TileSums sums, const std::function<Value(std::size_t row, const Sum&)>& change) {
  for (std::size_t i = 0; i < sums.size(); ++i)
    sums[i] = sums[i].map([&](const Sum& sum) { return change(2 * i + sum.own_row, sum); });
  return sums;
}

TileSums multiply_stored_floats(const WarpProduct& product, const Range& steps, const WarpProduct::Totals& totals) {
  const WideGeometry& geometry = product.plan.geometry;
  product.pipeline.run(steps, [&](const U32& /*step*/) {
    const std::vector<Ptr> stages = product.pipeline.next_turn(geometry.step_columns / kMmaDepth);
    TileSums sums = product.sums_in(totals);
    for (int depth = 0; depth < geometry.step_columns; depth += kMmaDepth) {
      const auto a = [&](std::size_t i) {
        const U32 row = sums[i].first_rows()[0] + i / product.plan.schedule.row_tiles * geometry.w_tile.rows;
        const Words pairs = tile::load_matrices(product.weights.staged(stages[1]).square(row, depth, product.k.lane()));
        return std::vector<FragmentA>{{pairs[0], pairs[1], pairs[2], pairs[3]}};
      };
      add_slice(product, sums, a, stages[0], depth);
    }
    WarpProduct::keep(sums, totals);
  });
  return map_sums(product.sums_in(totals),
                  [&](std::size_t /*row*/, const Sum& sum) { return sum.value * product.x.unit(sum.column); });
}

// The weights of a turn's first segment are decoded before its barrier, since they have been there since the step
// began.
TileSums multiply_decoded(const WarpProduct& product, const Range& steps, const WarpProduct::Totals& totals) {
  const WideGeometry& geometry = product.plan.geometry;
  const std::unique_ptr<Decoder> decoder = make_decoder(product.plan.problem.weight);
  const WholeWeights whole{product.k, *decoder, geometry.recipe, 2 * geometry.sum_tiles, product.operands.k};
  const int turn_segments = product.plan.schedule.x_boxes * kSegmentsInBox;

  product.pipeline.run(steps, [&](const U32& step) {
    std::vector<Ptr> stages = product.pipeline.next_turn(2 * turn_segments);
    const TileSums places = product.places();
    const TileRows rows = product.weights.rows(stages[1], product.task, step, places);
    const std::vector<RowDecoder> weights =
        begin_step(whole, rows, [&](const std::vector<F32>& factors) { rescale(totals, places, factors); });
    TileSums sums = product.sums_in(totals), of_span = places;
    const auto end_span = [&](int span) {
      sums = map_sums(sums, [&](std::size_t row, const Sum& total) {
        const F32 of_row =
            decoder->scaling(rows[row / 2][row % 2], span * geometry.span_columns).scale * power_of_two(kSpanHeadroom);
        const F32 of_column =
            product.x.scales(stages[1], span, places[0].columns()[total.own_column / 2 * 2])[total.own_column % 2];
        return fma(of_span[row / 2](total.own_row, total.own_column) * of_row, of_column, total.value);
      });
      of_span = places;
    };

    std::vector<std::array<RowDecoder::Codes, kSegmentsInBox>> codes(weights.size());
    for (int segment = 0; segment < geometry.step_columns / kSegmentColumns; ++segment) {
      std::vector<std::vector<FragmentA>> a;
      for (std::size_t i = 0; i < weights.size(); ++i) {
        if (segment % kSegmentsInBox == 0) codes[i] = {weights[i].fetch(segment), weights[i].fetch(segment + 1)};
        a.push_back(weights[i].fragments(segment, codes[i][segment % kSegmentsInBox]));
      }
      if (segment != 0 && segment % turn_segments == 0) stages = product.pipeline.next_turn(2 * turn_segments);
      for (const int half : {0, 1}) {
        const auto parts = [&](std::size_t i) {
          std::vector<FragmentA> own;
          for (std::size_t part = half; part < a[i].size(); part += 2) own.push_back(a[i][part]);
          return own;
        };
        add_slice(product, geometry.scales_sums ? of_span : sums, parts, stages[0],
                  segment % turn_segments * kSegmentColumns + half * kMmaDepth);
      }
      const int end = (segment + 1) * kSegmentColumns;
      if (geometry.scales_sums && end % geometry.span_columns == 0) end_span(end / geometry.span_columns - 1);
    }
    WarpProduct::keep(sums, totals);
  });
  return map_sums(product.sums_in(totals), [&](std::size_t row, const Sum& sum) {
    return whole.value_of(sum.value, row, product.x.unit(sum.column)) *
           power_of_two(geometry.scales_sums ? -kSpanHeadroom : 0);
  });
}

}  // namespace

TileSums WarpProduct::places() const {
  const int width = plan.schedule.warp_width(), below = plan.geometry.consumers;
  return plan.places(k.lane(), warp % below, warp / below * width, width);
}

TileSums WarpProduct::sums_in(const Totals& totals) const {
  TileSums sums = places();
  for (std::size_t i = 0; i < sums.size(); ++i) sums[i] = sums[i].with(totals[i].get());
  return sums;
}

void WarpProduct::keep(const TileSums& sums, const Totals& totals) {
  for (std::size_t i = 0; i < sums.size(); ++i) totals[i].set(sums[i].values());
}

TileSums WarpProduct::multiply() const {
  const WideGeometry& geometry = plan.geometry;
  const int each = plan.schedule.warp_width() / 2;
  const auto over = [&](const Range& steps) {
    Totals totals;
    while (std::ssize(totals) < geometry.sum_tiles) totals.emplace_back(k, each);
    if (geometry.has_byte_x()) return values_of(multiply_bytes(*this, steps, totals));
    const bool as_stored = geometry.product == WideRoute::Product::StoredFloats;
    return values_of((as_stored ? multiply_stored_floats : multiply_decoded)(*this, steps, totals));
  };
  const std::vector<Value> sums =
      tile::sum_in_runs<Value>(k, task.steps, geometry.run_steps, geometry.sum_tiles * each, 0.0F, over);
  return with_values(places(), sums);
}

}  // namespace ptxgen::emitters
