// The wide skeleton's products for which weights are decoded into registers.
#include <algorithm>

#include "emitters/linear/wide/product.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;
using tile::FragmentA;
using Sum = tile::Accumulator::Sum;

constexpr int kSegmentsInBox = 2;

/// Decodes a lane's two rows of one row tile, for one step.
class RowDecoder {
 public:
  /// The codes of a segment in each row.
  using Codes = std::array<Words, 2>;

  RowDecoder(WholeRow upper, WholeRow lower) : rows_{std::move(upper), std::move(lower)} {}

  Codes fetch(int segment) const { return {rows_[0].fetch(segment), rows_[1].fetch(segment)}; }

  /// One for each half of the segment, and as many again if weights come in two parts.
  std::vector<FragmentA> fragments(int segment, const Codes& codes) const {
    const Words upper = rows_[0].pairs(segment, codes[0]), lower = rows_[1].pairs(segment, codes[1]);
    std::vector<FragmentA> all;
    for (std::size_t i = 0; i < upper.size(); i += 2) all.push_back({upper[i], lower[i], upper[i + 1], lower[i + 1]});
    return all;
  }

 private:
  std::array<WholeRow, 2> rows_;
};

std::vector<RowDecoder> begin_step(const WholeWeights& whole, const std::vector<std::array<WeightRow, 2>>& row_tiles,
                                   const WholeWeights::Rescale& rescale) {
  std::vector<WeightRow> rows;
  for (const auto& row_tile : row_tiles) rows.insert(rows.end(), row_tile.begin(), row_tile.end());
  const std::vector<WholeRow> decoded = whole.begin_step(rows, rescale);
  std::vector<RowDecoder> all;
  for (std::size_t i = 0; i < decoded.size(); i += 2) all.emplace_back(decoded[i], decoded[i + 1]);
  return all;
}

}  // namespace

std::vector<Value> WideProduct::of_decoded(const WideTask& task, const Totals& totals) const {
  const WholeWeights whole{k_, *decoder_, geometry_.recipe, 2 * geometry_.sum_tiles, operands_.k};
  geometry_.product == WideRoute::Product::Warps ? by_warps(task, whole, totals) : by_warpgroups(task, whole, totals);
  TileSums sums = sums_in(totals);
  for (std::size_t i = 0; i < sums.size(); ++i)
    sums[i] = sums[i].map([&](const Sum& sum) { return whole.value_of(sum.value, 2 * i + sum.own_row); });
  return values_of(sums);
}

void WideProduct::rescale(const Totals& totals, const std::vector<F32>& factors) const {
  const TileSums sums = sums_in(totals);
  for (std::size_t i = 0; i < sums.size(); ++i)
    totals[i].set(sums[i].map([&](const Sum& sum) { return sum.value * factors[2 * i + sum.own_row]; }).values());
}

// A *unit* is one row tile times one box of x. The tensor cores work on one while the next is decoded.
void WideProduct::by_warpgroups(const WideTask& task, const WholeWeights& whole, const Totals& totals) const {
  const int row_tiles = geometry_.sum_tiles, units = geometry_.step_columns / geometry_.box_columns * row_tiles;
  tile::WarpgroupProduct product{k_, {&rings_.x}};
  product.loop(task.steps, [&](const U32& step) {
    const tile::Ring::Held codes_stage = rings_.weights.take();
    const Rows rows = rows_in(codes_stage.memory, task, step);
    const std::vector<RowDecoder> weights = begin_step(whole, rows, [&](const std::vector<F32>& factors) {
      product.wait(0);
      rescale(totals, factors);
    });
    const auto fetch = [&](int unit) {
      const int segment = unit / row_tiles * kSegmentsInBox;
      return std::array{weights[unit % row_tiles].fetch(segment), weights[unit % row_tiles].fetch(segment + 1)};
    };
    std::array<RowDecoder::Codes, kSegmentsInBox> codes;
    Ptr stage;
    for (int unit = 0; unit < units; ++unit) {
      const int row_tile = unit % row_tiles, box = unit / row_tiles, segment = box * kSegmentsInBox;
      if (unit == 0 || !geometry_.fetches_ahead) codes = fetch(unit);
      const std::array a{weights[row_tile].fragments(segment, codes[0]),
                         weights[row_tile].fragments(segment + 1, codes[1])};
      if (unit + 1 < units && geometry_.fetches_ahead) codes = fetch(unit + 1);

      std::optional<tile::Ring::Loaded> loaded;
      if (unit + 1 == units) loaded = rings_.weights.finish_loading(codes_stage);
      if (unit % (schedule_.x_boxes * row_tiles) == 0) stage = product.take()[0];
      product.start([&] {
        for (int i = 0; i < 2 * kSegmentsInBox; ++i) {
          product.add(totals[row_tile].variables()[0], geometry_.type, a[i / 2][i % 2], x_.staged(stage),
                      box % schedule_.x_boxes * geometry_.box_columns + i * tile::kMmaDepth);
        }
      });
      if (loaded) rings_.weights.free(*loaded);
      product.wait(1);
    }
  });
}

void WideProduct::by_warps(const WideTask& task, const WholeWeights& whole, const Totals& totals) const {
  const int row_tiles = geometry_.sum_tiles, span_segments = geometry_.span_columns / kSegmentColumns;
  const auto multiply = [&](const Rows& rows) {
    const std::vector<RowDecoder> weights =
        begin_step(whole, rows, [&](const std::vector<F32>& factors) { rescale(totals, factors); });
    TileSums sums = sums_in(totals), span_sums = places_;

    const auto multiply_segment = [&](int segment, const tile::SharedTile& x, int first_depth) {
      std::vector<std::vector<FragmentA>> a(row_tiles);
      for (int i = 0; i < row_tiles; ++i) a[i] = weights[i].fragments(segment, weights[i].fetch(segment));
      for (int half = 0; half < 2; ++half) {
        k_.warp_barrier();  // or ptxas loads so far ahead that it spills
        for (int i = 0; i < row_tiles; ++i) {
          std::vector<FragmentA> parts;
          for (std::size_t part = half; part < a[i].size(); part += 2) parts.push_back(a[i][part]);
          add_warp_product(
              geometry_.scales_sums ? span_sums[i] : sums[i], geometry_.type,
              [&](std::size_t /*fragment*/) { return parts; }, x, first_depth + half * tile::kMmaDepth);
        }
      }
    };
    const auto end_span = [&](int span, const Ptr& stage) {
      for (int i = 0; i < row_tiles; ++i)
        sums[i] = add_scaled(sums[i], span_sums[i], row_scales(rows[i], span), x_.scales(stage, span, lane_.member));
      span_sums = places_;
    };
    for (int part = 0, segment = 0; part < x_.stages_per_step(); ++part) {
      rings_.x.drain([&](const Ptr& stage) {
        for (int i = 0; i < schedule_.x_boxes * kSegmentsInBox; ++i, ++segment) {
          multiply_segment(segment, x_.staged(stage), i * kSegmentColumns);
          if (geometry_.scales_sums && (segment + 1) % span_segments == 0) end_span(segment / span_segments, stage);
        }
      });
    }
    for (int i = 0; i < row_tiles; ++i) totals[i].set(sums[i].values());
  };
  k_.loop("steps", task.steps, [&](const U32& step) {
    rings_.weights.drain([&](const Ptr& stage) { multiply(rows_in(stage, task, step)); });
  });
}

}  // namespace ptxgen::emitters
