#include "emitters/formats/planar_scales.hpp"

#include <stdexcept>

#include "emitters/kit/scalars.hpp"
#include "ptxgen/dsl/convert.hpp"

namespace ptxgen::emitters {

using namespace dsl;
using model::Element;

F32 load_scale(Element element, const Ptr& from) {
  const U32 bits = load(from, info(element).block_bytes);
  switch (element) {
    case Element::F16:
    case Element::BF16:
      return half_to_float(bits, 0, half_type(element));
    case Element::F32:
      return bits.reinterpret(Type::F32);
    case Element::UE8M0:
      return max(bits << 23, 1 << 22).reinterpret(Type::F32);  // 2^-127 is subnormal
    case Element::E4M3:
      return select_bits(0x8000'0000, bits << 24, (bits & 0x7F) << 20).reinterpret(Type::F32) * power_of_two(120);
    default:
      throw std::logic_error("no decoder knows scales of this type");
  }
}

Scaling planar_scaling(const model::ScalePlane& plane, const WeightRow& row, const U32& column) {
  return {load_scale(plane.element, row.scales(column))};
}

Scales scales_of(const model::ScalePlane& plane) {
  const bool fits = plane.element == Element::UE8M0 || plane.element == Element::E4M3 || plane.element == Element::BF16;
  return fits ? Scales::Short : Scales::Any;
}

}  // namespace ptxgen::emitters
