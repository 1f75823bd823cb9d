// The arithmetic operators of value.hpp: what folds, and what becomes known about each result.
#include <algorithm>
#include <bit>
#include <stdexcept>
#include <utility>

#include "ptxgen/dsl/value.hpp"

namespace ptxgen::dsl {
namespace {

using ptx::Op;
__extension__ using Wide = unsigned __int128;

std::uint64_t saturate(Wide value) { return static_cast<std::uint64_t>(std::min<Wide>(value, ~std::uint64_t{0})); }

float number(const Value& constant) { return std::bit_cast<float>(static_cast<std::uint32_t>(constant.addend())); }

bool are_f32_constants(const Value& a, const Value& b) { return a.type() == Type::F32 && a.constant() && b.constant(); }

/// Whether the register and the addend may be treated apart in operations that do not commute with wrapping.
bool adds_without_wrapping(const Value& a) { return a.without_addend().facts().max <= mask(a.type()) - a.addend(); }

/// Facts that hold whichever of the two is chosen.
Facts either(const Value& a, const Value& b, std::uint64_t max) {
  return {max, std::min(a.facts().zero_bits, b.facts().zero_bits)};
}

Value bounded(const Value& value, Facts facts) {
  if (!is_unsigned(value.type())) return value;
  return value.with_facts(facts);
}

Facts product_facts(const Value& a, const Value& b) {
  return {saturate(Wide{a.facts().max} * b.facts().max), a.facts().zero_bits + b.facts().zero_bits};
}

Value multiply_by_constant(const Value& a, std::uint64_t factor) {
  const Type type = a.type();
  if (a.constant() || factor == 0) return Value::from_bits(type, a.addend() * factor);
  if (factor == 1) return a;
  const Value variable = a.without_addend(), constant = Value::from_bits(type, factor);
  const Value product =
      std::has_single_bit(factor)
          ? compute({Op::ShiftLeft, untyped(type)}, {variable, std::countr_zero(factor)}).reinterpret(type)
          : compute({Op::Mul, type}, {variable, constant});
  return bounded(product, product_facts(variable, constant)).plus(a.addend() * factor);
}

Value divide_by_power_of_two(const Value& a, int shift) {
  const Value variable = a.without_addend();
  const std::uint64_t low_addend = a.addend() & ((std::uint64_t{1} << shift) - 1);
  const bool no_carry = std::cmp_less_equal(std::bit_width(low_addend), variable.facts().zero_bits);
  const bool split = no_carry && adds_without_wrapping(a);
  const Value& dividend = split ? variable : a;
  const Facts facts{dividend.facts().max >> shift, std::max(dividend.facts().zero_bits - shift, 0)};
  return compute({Op::ShiftRight, a.type()}, {dividend, shift}).with_facts(facts).plus(split ? a.addend() >> shift : 0);
}

/// a / d = (a * m) >> s for m = ceil(2^s / d), as long as a times the rounding error of m stays below 2^s. Below
/// 2^31, some such m fits 32 bits.
std::optional<Value> divide_by_multiplying(const Value& a, std::uint64_t divisor) {
  if (a.type() == Type::U64 && a.facts().max < kReciprocalScale)
    return divide(a, U64{divisor}, kReciprocalScale / divisor);
  for (int shift = 0; shift < 32 && a.type() == Type::U32; ++shift) {
    const Wide power = Wide{1} << (32 + shift), multiplier = (power + divisor - 1) / divisor;
    if (multiplier >> 32 != 0) break;
    if ((multiplier * divisor - power) * a.facts().max < power) {
      return compute({Op::MulHigh, Type::U32}, {a, static_cast<std::uint32_t>(multiplier)}) >> shift;
    }
  }
  return std::nullopt;
}

}  // namespace

Value operator+(const Value& left, const Value& right) {
  const Type type = common_type(left, right);
  const Value a = left.as(type), b = right.as(type);
  if (is_float(type)) return are_f32_constants(a, b) ? Value{number(a) + number(b)} : compute({Op::Add, type}, {a, b});
  if (b.constant()) return a.plus(b.addend());
  if (a.constant()) return b.plus(a.addend());
  const Value x = a.without_addend(), y = b.without_addend();
  const Facts facts = either(x, y, saturate(Wide{x.facts().max} + y.facts().max));
  return bounded(compute({Op::Add, type}, {x, y}), facts).plus(a.addend() + b.addend());
}

Value operator-(const Value& left, const Value& right) {
  const Type type = common_type(left, right);
  const Value a = left.as(type), b = right.as(type);
  if (is_float(type)) return are_f32_constants(a, b) ? Value{number(a) - number(b)} : compute({Op::Sub, type}, {a, b});
  if (b.constant()) return a.plus(-b.addend());
  if (a.without_addend().same_as(b.without_addend())) return Value::from_bits(type, a.addend() - b.addend());
  const bool cannot_wrap = a.constant() && a.addend() >= b.facts().max;
  return bounded(compute({Op::Sub, type}, {a, b}), either(a, b, cannot_wrap ? a.addend() : mask(type)));
}

Value operator*(const Value& left, const Value& right) {
  const Type type = common_type(left, right);
  const Value a = left.as(type), b = right.as(type);
  // sm_80 has no product of bf16s. ptxas makes one of this where there is.
  if (type == Type::F16x2 || type == Type::BF16x2) return fma(a, b, Value::from_bits(type, 0x8000'8000));
  if (is_float(type)) {
    if (are_f32_constants(a, b)) return number(a) * number(b);
    if (a.same_as(1.0F) || b.same_as(1.0F)) return a.constant() ? b : a;
    return compute({Op::Mul, type}, {a, b});
  }
  if (b.constant()) return multiply_by_constant(a, b.addend());
  if (a.constant()) return multiply_by_constant(b, a.addend());
  return bounded(compute({Op::Mul, type}, {a, b}), product_facts(a, b));
}

Value operator/(const Value& left, const Value& right) {
  const Type type = common_type(left, right);
  const Value a = left.as(type), b = right.as(type);
  if (b.is(0) && !is_float(type)) throw std::logic_error("division by zero");
  if (are_f32_constants(a, b)) return number(a) / number(b);
  if (!is_unsigned(type) || !b.constant()) return bounded(compute({Op::Div, type}, {a, b}), {a.facts().max});

  const std::uint64_t divisor = b.addend(), most = a.facts().max / divisor;
  if (a.constant() || most == 0) return Value::from_bits(type, most);
  if (divisor == 1) return a;
  if (std::has_single_bit(divisor)) return divide_by_power_of_two(a, std::countr_zero(divisor));
  const std::optional<Value> quotient = divide_by_multiplying(a, divisor);
  return (quotient ? *quotient : compute({Op::Div, type}, {a, b})).at_most(most);
}

Value divide(const Value& a, const Value& b, const U64& reciprocal) {
  if (a.constant()) {
    if (a.is(0)) return a;
    return divide(instruction(b.graph(), {Op::Move, untyped(a.type())}, {a})[0].at_most(a.addend()), b, reciprocal);
  }
  if (a.type() == Type::U32) {
    const U32 low = narrow(reciprocal), high = narrow(reciprocal >> 32);
    return narrow((mul_wide(a, high) + widen(compute({Op::MulHigh, Type::U32}, {a, low}))) >> 30)
        .at_most(a.facts().max);
  }
  // The estimate is the quotient, or one less.
  const Value estimate = compute({Op::MulHigh, Type::U64}, {a << 2, reciprocal});
  return (estimate + select(a - estimate * b >= b, U64{1}, 0)).at_most(a.facts().max);
}

Value operator%(const Value& left, const Value& right) {
  const Type type = common_type(left, right);
  const Value a = left.as(type), b = right.as(type);
  if (!is_unsigned(type)) throw std::logic_error("% takes unsigned integers");
  if (b.constant() && std::has_single_bit(b.addend())) return a & (b.addend() - 1);
  return (a - a / b * b).at_most(std::min(a.facts().max, b.facts().max - 1));
}

Value fma(const Value& a, const Value& b, const Value& c) {
  if (a.same_as(1.0F) || b.same_as(1.0F)) return a * b + c;
  return compute({Op::Fma, c.type()}, {a, b, c});
}

Value min(const Value& left, const Value& right) {
  const Type type = common_type(left, right);
  const Value a = left.as(type), b = right.as(type);
  if (is_unsigned(type) && (a <= b).is(1)) return a;
  if (is_unsigned(type) && (b <= a).is(1)) return b;
  return bounded(compute({Op::Min, type}, {a, b}), either(a, b, std::min(a.facts().max, b.facts().max)));
}

Value max(const Value& left, const Value& right) {
  const Type type = common_type(left, right);
  const Value a = left.as(type), b = right.as(type);
  if (is_unsigned(type) && (a <= b).is(1)) return b;
  if (is_unsigned(type) && (b <= a).is(1)) return a;
  return bounded(compute({Op::Max, type}, {a, b}), either(a, b, std::max(a.facts().max, b.facts().max)));
}

Value abs(const Value& a) { return compute({Op::Abs, a.type()}, {a}); }

Value operator-(const Value& a) {
  if (!a.constant() || !is_float(a.type())) return compute({Op::Neg, a.type()}, {a});
  return Value::from_bits(a.type(), a.addend() ^ std::uint64_t{1} << (bits(a.type()) - 1));
}

Value saturating_sub(const Value& a, const Value& b) { return (a - min(a, b)).at_most(a.facts().max); }

U64 widen(const Value& a) {
  if (a.type() != Type::U32) return a;
  if (a.constant()) return a.addend();
  const bool split = adds_without_wrapping(a);
  const Value part = split ? a.without_addend() : a;
  return compute({Op::Convert, Type::U64, Type::U32}, {part}).with_facts(part.facts()).plus(split ? a.addend() : 0);
}

U32 narrow(const Value& a) {
  if (a.type() != Type::U64) return a;
  if (a.constant()) return Value::from_bits(Type::U32, a.addend());
  return compute({Op::Convert, Type::U32, Type::U64}, {a}).with_facts(a.facts());
}

U64 mul_wide(const U32& a, const Value& b) {
  if (a.constant() || b.is(1) || b.facts().max > mask(Type::U32)) return widen(a) * widen(b);
  const bool split = b.constant() && adds_without_wrapping(a);
  const Value part = split ? a.without_addend() : Value{a};
  const Value product = compute({Op::MulWide, Type::U32}, {part, narrow(b)}).with_facts(product_facts(part, b));
  return product.plus(split ? a.addend() * b.addend() : 0);
}

}  // namespace ptxgen::dsl
