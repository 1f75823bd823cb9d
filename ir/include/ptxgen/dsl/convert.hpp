// Conversions between number formats. A 16-bit float travels in a U32: alone in its low half, or as one of a pair.
#pragma once

#include <array>

#include "ptxgen/dsl/value.hpp"

namespace ptxgen::dsl {

/// F16x2 or BF16x2.
constexpr Type pair_of(Type half) { return half == Type::F16 ? Type::F16x2 : Type::BF16x2; }

inline U32 bits_of(const F32& value) { return value.reinterpret(Type::U32); }
inline F32 float_of(const U32& bits) { return bits.reinterpret(Type::F32); }
/// Of an f32.
inline constexpr std::uint32_t kExponentBits = 0x7F80'0000;

/// From U32 or S32.
F32 to_float(const Value& integer);

/// To the nearest integer, ties to even. It saturates, and NaN gives 0.
S32 round_to_integer(const F32& value);

/// Half 0 (the low one) or 1 of `pair`, read as `type`, which is F16 or BF16.
F32 half_to_float(const U32& pair, int half, Type type);

/// `value` rounded to F16 or BF16.
U32 float_to_half(const F32& value, Type type);

/// Two values rounded to F16 or BF16, on any target.
U32 floats_to_pair(const F32& low, const F32& high, Type type);

/// In one instruction, with `Feature::Bf16`.
U32 to_bf16_pair(const F32& low, const F32& high);

/// The two codes in one byte of a word, with `Feature::BlockScaling`.
U32 e2m1_to_f16_pair(const U32& word, int byte);

/// Two floats as a pair of bf16s, what that lost as another, and the rest as a third.
std::array<U32, 3> split_into_bf16(F32 low, F32 high);

/// Half `low` and half `high` of the four in two words, as a pair.
U32 pick_halves(const U32& first, const U32& second, int low, int high);
/// One half of a pair in both. Arithmetic on pairs takes such an operand at no cost.
U32 repeat_half(const U32& pair, int half);

/// A U32 read as signed, in 64 bits.
U64 sign_extend(const U32& value);

U64 join_words(const U32& low, const U32& high);

/// The low and the high word of any 64-bit value.
std::array<U32, 2> split_words(const Value& value);

/// 2 to the power `exponent`, which is from -126 to 127.
F32 power_of_two(int exponent);
/// 1 / `power` exactly, for a power of two from 2^-126 to 2^126.
F32 inverse_of_power(const F32& power);

/// Rounded toward zero, so that it stays finite, and zero times it is zero.
F32 finite_product(const F32& a, const F32& b);

// The last two bits of these may differ between cards, and subnormal numbers count as zeros.
F32 reciprocal(const F32& value);
F32 inverse_root(const F32& value);
F32 two_to_the(const F32& value);
/// The error is at most 2^-22 times the larger of 1 and the result's magnitude.
F32 binary_logarithm(const F32& value);
/// e to the power `value`.
F32 exponential(const F32& value);
/// To within a few millionths of itself.
F32 hyperbolic_tangent(const F32& value);
/// In one instruction, to within 2^-11 of itself.
F32 rough_hyperbolic_tangent(const F32& value);

}  // namespace ptxgen::dsl
