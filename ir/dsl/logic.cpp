// The comparisons and bitwise operators of value.hpp.
#include <algorithm>
#include <bit>
#include <stdexcept>
#include <utility>

#include "ptxgen/dsl/value.hpp"

namespace ptxgen::dsl {
namespace {

using ptx::Op;

/// The least that an unsigned value can be.
std::uint64_t least(const Value& a) { return a.facts().max == mask(a.type()) && !a.constant() ? 0 : a.addend(); }

/// The bits that may be set.
std::uint64_t possible_bits(const Value& a) {
  if (a.constant()) return a.addend();
  const Facts facts = a.facts();
  return ~std::uint64_t{0} >> std::countl_zero(facts.max) >> facts.zero_bits << facts.zero_bits;
}

Value bitwise(Op op, const Value& a, const Value& b, std::uint64_t possible) {
  const Value result = compute({op, untyped(a.type())}, {a, b}).reinterpret(a.type());
  return is_unsigned(a.type()) ? result.with_facts({possible, std::countr_zero(possible)}) : result;
}

/// The operands in their common type, with a constant second.
std::pair<Value, Value> commuted(const Value& a, const Value& b) {
  const Type type = common_type(a, b);
  return a.constant() ? std::pair{b.as(type), a.as(type)} : std::pair{a.as(type), b.as(type)};
}

std::uint64_t power_of_two(const Value& a, const U32& bits) {
  if (bits.addend() >= static_cast<std::uint64_t>(ptx::bits(a.type())))
    throw std::logic_error("a shift by the whole width or more");
  return std::uint64_t{1} << bits.addend();
}

}  // namespace

Pred operator==(const Value& left, const Value& right) {
  const auto [a, b] = commuted(left, right);
  if (is_unsigned(a.type())) {
    if (a.same_as(b)) return true;
    if (a.facts().max < least(b) || b.facts().max < least(a)) return false;
  }
  return compute({Op::Equal, a.type()}, {a, b});
}

Pred operator!=(const Value& left, const Value& right) {
  const auto [a, b] = commuted(left, right);
  const Pred equal = a == b;
  return equal.constant() ? !equal : Pred{compute({Op::NotEqual, a.type()}, {a, b})};
}

Pred operator<(const Value& left, const Value& right) {
  const Type type = common_type(left, right);
  const Value a = left.as(type), b = right.as(type);
  if (is_unsigned(type) && a.facts().max < least(b)) return true;
  if (is_unsigned(type) && b.facts().max <= least(a)) return false;
  return compute({Op::Less, type}, {a, b});
}

Pred operator<=(const Value& left, const Value& right) {
  const Type type = common_type(left, right);
  const Value a = left.as(type), b = right.as(type);
  const Pred greater = b < a;
  return greater.constant() ? !greater : Pred{compute({Op::LessEqual, type}, {a, b})};
}

Value select(const Pred& condition, const Value& if_true, const Value& if_false) {
  const Type type = common_type(if_true, if_false);
  const Value a = if_true.as(type), b = if_false.as(type);
  if (condition.constant() || a.same_as(b)) return condition.is(1) ? a : b;
  const Value result = compute({Op::Select, untyped(type)}, {a, b, condition}).reinterpret(type);
  if (!is_unsigned(type)) return result;
  return result.with_facts(
      {std::max(a.facts().max, b.facts().max), std::min(a.facts().zero_bits, b.facts().zero_bits)});
}

Value operator&(const Value& left, const Value& right) {
  const auto [a, b] = commuted(left, right);
  if (b.constant()) {
    const bool only_sees_addend = std::cmp_less_equal(std::bit_width(b.addend()), a.without_addend().facts().zero_bits);
    if (only_sees_addend) return Value::from_bits(a.type(), a.addend() & b.addend());
    if ((possible_bits(a) & ~b.addend()) == 0) return a;
  }
  return bitwise(Op::And, a, b, possible_bits(a) & possible_bits(b));
}

Value operator|(const Value& left, const Value& right) {
  const auto [a, b] = commuted(left, right);
  if (a.constant() || b.is(mask(a.type()))) return Value::from_bits(a.type(), a.addend() | b.addend());
  return b.is(0) ? a : bitwise(Op::Or, a, b, possible_bits(a) | possible_bits(b));
}

Value operator^(const Value& left, const Value& right) {
  const auto [a, b] = commuted(left, right);
  if (a.constant()) return Value::from_bits(a.type(), a.addend() ^ b.addend());
  if (b.is(0)) return a;
  // An addend above the flipped bits stays apart, so that swizzled addresses share their arithmetic.
  if (b.constant() && a.addend() != 0 &&
      std::cmp_less_equal(std::bit_width(b.addend()), std::countr_zero(a.addend()))) {
    return (a.without_addend() ^ b).plus(a.addend());
  }
  return bitwise(Op::Xor, a, b, possible_bits(a) | possible_bits(b));
}

Pred operator!(const Pred& a) { return a.constant() ? Value{a.is(0)} : compute({Op::Not, Type::Pred}, {a}); }

Value operator<<(const Value& left, const U32& bits) {
  const Value a = left.as(common_type(left, left));
  if (bits.constant()) return a * power_of_two(a, bits);
  return compute({Op::ShiftLeft, untyped(a.type())}, {a, bits}).reinterpret(a.type());
}

Value operator>>(const Value& left, const U32& bits) {
  const Value a = left.as(common_type(left, left));
  if (bits.constant() && is_unsigned(a.type())) return a / power_of_two(a, bits);
  return compute({Op::ShiftRight, a.type()}, {a, bits});
}

U32 select_bits(const U32& mask, const U32& if_set, const U32& if_clear) {
  constexpr int kTruthTable = (0xF0 & 0xAA) | (0xCC & ~0xAA);
  return compute({Op::Lop3, Type::B32}, {if_set, if_clear, mask, kTruthTable});
}

U32 count_ones(const U32& bits) {
  return compute({Op::CountOnes, Type::B32}, {bits}).reinterpret(Type::U32).at_most(32);
}

U32 permute_bytes(const U32& low, const U32& high, const U32& selector) {
  if (selector.is(0x3210)) return low;
  if (selector.is(0x7654)) return high;
  if (low.constant() && high.constant() && selector.constant()) {
    const std::uint64_t bytes = *high.constant() << 32 | *low.constant();
    std::uint32_t picked = 0;
    for (int i = 0; i < 4; ++i) {
      const std::uint64_t nibble = *selector.constant() >> 4 * i & 0xF, byte = bytes >> nibble % 8 * 8 & 0xFF;
      picked |= (nibble < 8 ? byte : byte / 0x80 * 0xFF) << 8 * i;
    }
    return picked;
  }
  return compute({Op::Permute, Type::B32}, {low, high, selector});
}

}  // namespace ptxgen::dsl
