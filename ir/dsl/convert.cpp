#include "ptxgen/dsl/convert.hpp"

#include <numbers>
#include <stdexcept>

namespace ptxgen::dsl {
namespace {

using ptx::Op;

void require_16_bit_float(Type type) {
  if (type != Type::F16 && type != Type::BF16) throw std::logic_error("a 16-bit float is F16 or BF16");
}

/// Conversions do not fold, so a constant needs a register in the kernel of a value that it goes with.
F32 in_register(const F32& value, const F32& beside) {
  if (!value.constant()) return value;
  return instruction(beside.graph(), {Op::Move, Type::B32}, {value})[0].reinterpret(Type::F32);
}

/// Rounds to nearest even by carrying into the upper half. The carry could turn a NaN into another value.
U32 float_to_bf16_without_instruction(const F32& value) {
  const U32 bits = value.reinterpret(Type::U32);
  return select(value != value, 0x7FFF, (bits + (bits >> 16 & 1) + 0x7FFF) >> 16);  // NOLINT(misc-redundant-expression)
}

}  // namespace

F32 to_float(const Value& integer) {
  if (integer.constant() && integer.type() == Type::U32) return static_cast<float>(integer.addend());
  return compute({Op::Convert, Type::F32, integer.type()}, {integer});
}

S32 round_to_integer(const F32& value) { return compute({Op::Convert, Type::S32, Type::F32}, {value}); }

F32 half_to_float(const U32& pair, int half, Type type) {
  require_16_bit_float(type);
  if (half != 0 && half != 1) throw std::logic_error("a pair has the halves 0 and 1");
  if (type == Type::BF16) return (half == 0 ? pair << 16 : pair & 0xFFFF'0000).reinterpret(Type::F32);
  const Value bits = instruction(nullptr, {Op::Unpack, Type::B32}, {pair})[half];
  return compute({Op::Convert, Type::F32, Type::F16}, {bits.reinterpret(Type::F16)});
}

U32 float_to_half(const F32& value, Type type) {
  require_16_bit_float(type);
  const ptx::Opcode round{Op::Convert, type, Type::F32};
  if (can_take(round, {value})) {
    return compute({Op::Convert, Type::U32, Type::U16}, {compute(round, {value}).reinterpret(Type::U16)});
  }
  return float_to_bf16_without_instruction(value);
}

U32 floats_to_pair(const F32& low, const F32& high, Type type) {
  require_16_bit_float(type);
  const ptx::Opcode round{Op::ConvertPair, pair_of(type), Type::F32};
  if (can_take(round, {high, low})) return compute(round, {high, low}).reinterpret(Type::U32);
  return pick_halves(float_to_half(in_register(low, high), type), float_to_half(in_register(high, low), type), 0, 2);
}

U32 to_bf16_pair(const F32& low, const F32& high) {
  return compute({Op::ConvertPair, Type::BF16x2, Type::F32}, {high, low}).reinterpret(Type::U32);
}

U32 e2m1_to_f16_pair(const U32& word, int byte) {
  const Value codes = instruction(nullptr, {Op::UnpackBytes, Type::B32}, {word})[byte];
  return compute({Op::ConvertPair, Type::F16x2, Type::E2M1}, {codes}).reinterpret(Type::U32);
}

std::array<U32, 3> split_into_bf16(F32 low, F32 high) {
  std::array<U32, 3> pairs;
  for (U32& pair : pairs) {
    pair = to_bf16_pair(low, high);
    low = low - half_to_float(pair, 0, Type::BF16);
    high = high - half_to_float(pair, 1, Type::BF16);
  }
  return pairs;
}

U32 pick_halves(const U32& first, const U32& second, int low, int high) {
  const auto bytes_of_half = [](int half) { return 0x10 + 0x22 * half; };
  return permute_bytes(first, second, bytes_of_half(low) | bytes_of_half(high) << 8);
}

U32 repeat_half(const U32& pair, int half) {
  if (pair.constant()) return pick_halves(pair, pair, half, half);
  const Value bits = instruction(nullptr, {Op::Unpack, Type::B32}, {pair})[half];
  return compute({Op::Pack, Type::B32}, {bits, bits}).reinterpret(Type::U32);
}

U64 sign_extend(const U32& value) {
  if (value.constant()) return std::int64_t{static_cast<std::int32_t>(value.addend())};
  const Value extended = compute({Op::Convert, Type::S64, Type::S32}, {value.reinterpret(Type::S32)});
  return extended.reinterpret(Type::U64).with_facts({.zero_bits = value.facts().zero_bits});
}

U64 join_words(const U32& low, const U32& high) { return compute({Op::Pack, Type::B64}, {low, high}); }

std::array<U32, 2> split_words(const Value& value) {
  if (const auto bits = value.constant()) return {*bits & UINT32_MAX, *bits >> 32};
  const std::vector<Value> words = instruction(nullptr, {Op::Unpack, Type::B64}, {value});
  return {words[0], words[1]};
}

F32 power_of_two(int exponent) { return Value::from_bits(Type::F32, static_cast<std::uint64_t>(127 + exponent) << 23); }

F32 inverse_of_power(const F32& power) {
  constexpr std::uint32_t kOne = 0x3F80'0000;
  return (2 * kOne - U32{power.reinterpret(Type::U32)}).reinterpret(Type::F32);
}

F32 finite_product(const F32& a, const F32& b) {
  return a.constant() || b.constant() ? a * b : compute({Op::MulTowardZero, Type::F32}, {a, b});
}

// Near zero the quotient would cancel, and Taylor's series is short.
F32 hyperbolic_tangent(const F32& value) {
  const F32 square = value * value;
  return select(square < 0.015F, value * fma(fma(square, 2.0F / 15, -1.0F / 3), square, 1.0F),
                fma(reciprocal(exponential(value * 2.0F) + 1.0F), -2.0F, 1.0F));
}

F32 rough_hyperbolic_tangent(const F32& value) { return compute({Op::Tanh, Type::F32}, {value}); }

F32 binary_logarithm(const F32& value) { return compute({Op::Log2, Type::F32}, {value}); }

F32 reciprocal(const F32& value) { return compute({Op::Reciprocal, Type::F32}, {value}); }

F32 inverse_root(const F32& value) { return compute({Op::InverseRoot, Type::F32}, {value}); }

F32 two_to_the(const F32& value) { return compute({Op::Exp2, Type::F32}, {value}); }

F32 exponential(const F32& value) { return two_to_the(value * std::numbers::log2e_v<float>); }

}  // namespace ptxgen::dsl
