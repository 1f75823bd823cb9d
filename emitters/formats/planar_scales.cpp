#include "emitters/formats/planar_scales.hpp"

#include <stdexcept>

#include "emitters/kit/scalars.hpp"
#include "ir/dsl/convert.hpp"

namespace ptxgen::emitters {

using namespace dsl;
using model::Element;

namespace {

constexpr std::uint32_t kScaleOfByteZero = 1 << 6;  // 2^-127 as a bf16, which is subnormal

Value as_pair(const Value& bits) { return bits.reinterpret(Type::BF16x2); }

/// A pair of bf16s times the scales of two columns.
Value times_scales(const Value& pair, const model::ScalePlane& plane, const WeightRow& row, const U32& first,
                   const U32& second) {
  if (plane.element == Element::UE8M0 && first.same_as(second)) return pair * ue8m0_pair(row.scales(first));
  const F32 low = planar_scaling(plane, row, first).scale, high = planar_scaling(plane, row, second).scale;
  if (plane.element == Element::F16 || plane.element == Element::F32) return times_floats(pair, low, high);
  return pair * as_pair(pick_halves(low.reinterpret(Type::U32), high.reinterpret(Type::U32), 1, 3));
}

}  // namespace

F32 load_scale(Element element, const Ptr& from) {
  const U32 bits = load(from, info(element).block_bytes);
  switch (element) {
    case Element::F16:
    case Element::BF16:
      return half_to_float(bits, 0, half_type(element));
    case Element::F32:
      return bits.reinterpret(Type::F32);
    case Element::UE8M0:
      return max(bits << 23, kScaleOfByteZero << 16).reinterpret(Type::F32);
    case Element::E4M3:
      return select_bits(0x8000'0000, bits << 24, (bits & 0x7F) << 20).reinterpret(Type::F32) * power_of_two(120);
    default:
      throw std::logic_error("no decoder knows scales of this type");
  }
}

Scaling planar_scaling(const model::ScalePlane& plane, const WeightRow& row, const U32& column) {
  return {load_scale(plane.element, row.scales(column))};
}

Value ue8m0_pair(const Ptr& from) {
  return as_pair(max(load(from, 1) * in_both_halves(1 << 7), in_both_halves(kScaleOfByteZero)));
}

Words scale_pairs(Words codes, const model::ScalePlane& plane, const WeightRow& row, int segment, const U32& member) {
  for (int run = 0; run < std::ssize(codes); ++run) {
    U32 column = segment * kSegmentColumns;
    if (plane.columns % kSegmentColumns != 0) column = column + kRunColumns * run;
    if (plane.columns % kRunColumns != 0) column = column + 2 * member;
    const U32 next = plane.columns % 2 == 0 ? column : U32{column + 1};
    codes[run] = times_scales(as_pair(codes[run]), plane, row, column, next).reinterpret(Type::U32);
  }
  return codes;
}

}  // namespace ptxgen::emitters
