#include "emitters/attention/softmax.hpp"

#include "ptxgen/dsl/convert.hpp"
#include "ptxgen/tile/reduce.hpp"

namespace ptxgen::emitters {

using namespace dsl;

std::vector<Value> SoftmaxPart::mean(const std::optional<F32>& sink) const {
  const F32 total = sink ? F32{sum + two_to_the(*sink - largest)} : sum;
  const F32 inverse = select(sum == 0.0F, 0.0F, reciprocal(total));
  std::vector<Value> all = values;
  for (Value& value : all) value = value * inverse;
  return all;
}

SoftmaxPart merge(const std::vector<SoftmaxPart>& parts) {
  if (parts.size() == 1) return parts.front();
  SoftmaxPart all{parts.front().largest, 0.0F, std::vector<Value>(parts.front().values.size(), 0.0F)};
  for (const SoftmaxPart& part : parts) all.largest = max(all.largest, part.largest);
  for (const SoftmaxPart& part : parts) {
    const F32 factor = two_to_the(part.largest - all.largest);
    all.sum = fma(part.sum, factor, all.sum);
    for (std::size_t i = 0; i < all.values.size(); ++i) all.values[i] = fma(part.values[i], factor, all.values[i]);
  }
  return all;
}

tile::Accumulator RunningSoftmax::weigh(const tile::Accumulator& places, const tile::Accumulator& scores) const {
  const std::vector<Value> before = largest.get();
  std::vector<Value> highest = before, totals = sums.get(), factors(2);
  scores.for_each(
      [&](const tile::Accumulator::Sum& score) { highest[score.own_row] = max(highest[score.own_row], score.value); });
  for (const int row : {0, 1}) {
    highest[row] = tile::reduce_lanes(highest[row], tile::kQuadSize, tile::largest);
    factors[row] = two_to_the(before[row] - highest[row]);
    totals[row] = totals[row] * factors[row];
  }
  tile::Accumulator weights =
      scores.map([&](const tile::Accumulator::Sum& score) { return two_to_the(score.value - highest[score.own_row]); });
  weights.for_each(
      [&](const tile::Accumulator::Sum& weight) { totals[weight.own_row] = totals[weight.own_row] + weight.value; });
  const auto shrink = [&](const tile::Accumulator::Sum& total) { return total.value * factors[total.own_row]; };
  largest.set(highest);
  sums.set(totals);
  values.set(places.with(values.get()).map(shrink).values());
  return weights;
}

}  // namespace ptxgen::emitters
