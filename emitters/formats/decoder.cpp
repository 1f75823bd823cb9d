#include "emitters/formats/decoder.hpp"

#include <stdexcept>

#include "ir/dsl/convert.hpp"

namespace ptxgen::emitters {

using namespace dsl;
using model::Element;

std::unique_ptr<Decoder> make_decoder(const model::WeightFormat& format) {
  switch (format.kind) {
    case model::WeightKind::BlockFp8:
      return make_fp8_decoder(*format.scales);
    case model::WeightKind::Fp4Planar:
      return make_fp4_decoder(*format.scales);
    case model::WeightKind::Q4_K:
      return make_q4_k_decoder();
  }
  throw std::logic_error("a weight format has no decoder");
}

Scaling planar_scaling(const model::ScalePlane& plane, const WeightRow& row, const U32& column) {
  const int bytes = info(plane.element).block_bytes;
  const U32 bits = load(row.scales.at((row.first_column + column) / plane.columns, bytes), bytes);
  if (plane.element == Element::BF16) return {half_to_float(bits, 0, Type::BF16)};
  if (plane.element == Element::F32) return {bits.reinterpret(Type::F32)};
  constexpr std::uint32_t kScaleOfByteZero = 1 << 22;  // 2^-127, which is subnormal
  return {max(bits << 23, kScaleOfByteZero).reinterpret(Type::F32)};
}

}  // namespace ptxgen::emitters
