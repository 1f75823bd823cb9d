#include "ir/dsl/warp.hpp"

namespace ptxgen::dsl {
namespace {

Value shuffle(ptx::Op op, const Value& value, const U32& lane) {
  if (value.constant()) return value;
  return compute({op, Type::B32}, {value, lane, kWarpSize - 1, kAllLanes}).reinterpret(value.type());
}

}  // namespace

Value shuffle_xor(const Value& value, int lane_bits) { return shuffle(ptx::Op::ShuffleXor, value, lane_bits); }

Value shuffle_from(const Value& value, const U32& lane) { return shuffle(ptx::Op::ShuffleIndex, value, lane); }

}  // namespace ptxgen::dsl
