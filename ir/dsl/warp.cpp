#include "ir/dsl/warp.hpp"

#include "ir/dsl/convert.hpp"

namespace ptxgen::dsl {
namespace {

Value shuffle(ptx::Op op, const Value& value, const U32& lane) {
  if (value.constant()) return value;
  if (bits(value.type()) == 64) {
    const auto [low, high] = split_words(value);
    return join_words(shuffle(op, low, lane), shuffle(op, high, lane)).reinterpret(value.type());
  }
  return compute({op, Type::B32}, {value, lane, kWarpSize - 1, kAllLanes}).reinterpret(value.type());
}

}  // namespace

Value shuffle_xor(const Value& value, int lane_bits) { return shuffle(ptx::Op::ShuffleXor, value, lane_bits); }

Value shuffle_from(const Value& value, const U32& lane) { return shuffle(ptx::Op::ShuffleIndex, value, lane); }

}  // namespace ptxgen::dsl
