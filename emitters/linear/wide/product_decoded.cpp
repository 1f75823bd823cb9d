// The wide skeleton's product for which warpgroups decode weights into registers.
#include "emitters/linear/wide/product.hpp"
#include "emitters/linear/wide/row_decoder.hpp"

namespace ptxgen::emitters {

using namespace dsl;

std::vector<Value> WideProduct::of_decoded(const WideTask& task, const Totals& totals) const {
  const WholeWeights whole{k_, *decoder_, geometry_.recipe, 2 * geometry_.sum_tiles, operands_.k};
  by_warpgroups(task, whole, totals);
  TileSums sums = sums_in(totals);
  for (std::size_t i = 0; i < sums.size(); ++i) {
    sums[i] =
        sums[i].map([&](const tile::Accumulator::Sum& sum) { return whole.value_of(sum.value, 2 * i + sum.own_row); });
  }
  return values_of(sums);
}

// A *unit* is one row tile times one box of x. The tensor cores work on one while the next is decoded.
void WideProduct::by_warpgroups(const WideTask& task, const WholeWeights& whole, const Totals& totals) const {
  const int row_tiles = geometry_.sum_tiles, units = geometry_.step_columns / geometry_.box_columns * row_tiles;
  tile::WarpgroupProduct product{k_, {&rings_.x}};
  product.loop(task.steps, [&](const U32& step) {
    const tile::Ring::Held codes_stage = rings_.weights.take();
    const TileRows rows = weights_.rows(codes_stage.memory, task, step, places_);
    const std::vector<RowDecoder> weights = begin_step(whole, rows, [&](const std::vector<F32>& factors) {
      product.wait(0);
      rescale(totals, places_, factors);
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

}  // namespace ptxgen::emitters
