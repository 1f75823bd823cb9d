#include "emitters/linear/wide/row_decoder.hpp"

namespace ptxgen::emitters {

using namespace dsl;

std::vector<tile::FragmentA> RowDecoder::fragments(int segment, const Codes& codes) const {
  const Words upper = rows_[0].pairs(segment, codes[0]), lower = rows_[1].pairs(segment, codes[1]);
  std::vector<tile::FragmentA> all;
  for (std::size_t i = 0; i < upper.size(); i += 2) all.push_back({upper[i], lower[i], upper[i + 1], lower[i + 1]});
  return all;
}

std::vector<RowDecoder> begin_step(const WholeWeights& whole, const TileRows& row_tiles,
                                   const WholeWeights::Rescale& rescale) {
  std::vector<WeightRow> rows;
  for (const RowPair& row_tile : row_tiles) rows.insert(rows.end(), row_tile.begin(), row_tile.end());
  const std::vector<WholeRow> decoded = whole.begin_step(rows, rescale);
  std::vector<RowDecoder> all;
  for (std::size_t i = 0; i < decoded.size(); i += 2) all.emplace_back(decoded[i], decoded[i + 1]);
  return all;
}

void rescale(const std::vector<tile::RunningSums<Value>>& totals, const TileSums& places,
             const std::vector<F32>& factors) {
  for (std::size_t i = 0; i < totals.size(); ++i) {
    const auto scaled = [&](const tile::Accumulator::Sum& sum) { return sum.value * factors[2 * i + sum.own_row]; };
    totals[i].set(places[i].with(totals[i].get()).map(scaled).values());
  }
}

}  // namespace ptxgen::emitters
