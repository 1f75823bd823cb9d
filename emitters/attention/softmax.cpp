#include "emitters/attention/softmax.hpp"

#include "ir/dsl/convert.hpp"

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

}  // namespace ptxgen::emitters
