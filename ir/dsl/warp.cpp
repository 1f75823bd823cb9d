#include "ptxgen/dsl/warp.hpp"

#include <stdexcept>

#include "ptxgen/dsl/convert.hpp"

namespace ptxgen::dsl {
namespace {

Value shuffle(ptx::Op op, const Value& value, const U32& lane, int lanes) {
  if (value.constant()) return value;
  if (bits(value.type()) == 64) {
    const auto [low, high] = split_words(value);
    return join_words(shuffle(op, low, lane, lanes), shuffle(op, high, lane, lanes)).reinterpret(value.type());
  }
  return compute({op, Type::B32}, {value, lane, (kWarpSize - lanes) << 8 | (kWarpSize - 1), kAllLanes})
      .reinterpret(value.type());
}

}  // namespace

Pred any_lane(const Pred& condition) {
  return condition.constant() ? condition : Pred{compute({ptx::Op::VoteAny, Type::Pred}, {condition, kAllLanes})};
}

void require_run_of_lanes(int lanes) {
  if (lanes < 1 || kWarpSize % lanes != 0)
    throw std::logic_error("a run of lanes must be a power of two up to 32, not " + std::to_string(lanes));
}

Value shuffle_xor(const Value& value, int lane_bits) {
  if (lane_bits < 0 || lane_bits >= kWarpSize) throw std::logic_error("shuffle_xor takes bits from 0 to 31");
  return shuffle(ptx::Op::ShuffleXor, value, lane_bits, kWarpSize);
}

Value shuffle_from(const Value& value, const U32& lane, int lanes) {
  require_run_of_lanes(lanes);
  return shuffle(ptx::Op::ShuffleIndex, value, lane, lanes);
}

}  // namespace ptxgen::dsl
