// Each instruction is a function of one lane's values; `lanewise` spreads it over a warp.
#include <utility>

#include "ir/sim/addresses.hpp"
#include "ir/sim/computations.hpp"
#include "ir/sim/floats.hpp"

namespace ptxgen::sim {
namespace {

using ptx::Op;
using ptx::Type;
using U32 = std::uint32_t;
using U64 = std::uint64_t;
using S32 = std::int32_t;
using S64 = std::int64_t;

template <auto kFunction, class Result, class... Sources, std::size_t... kIndices>
void apply(RegisterFile& registers, const Argument* arguments, LaneMask active, std::index_sequence<kIndices...>) {
  const auto compute = [&]([[maybe_unused]] int lane) {
    return kFunction(registers.read<Sources>(arguments[1 + kIndices], lane)...);
  };
  if constexpr (std::is_same_v<Result, bool>) {
    LaneMask results = 0;
    for (int lane = 0; lane < kLanes; ++lane) results |= kLaneBit[lane] & (compute(lane) ? kAllLanes : 0);
    registers.write(arguments[0], results, active);
  } else {
    using Bits = std::conditional_t<sizeof(Result) == 8, U64, U32>;
    Lanes<Bits> results;
    for (int lane = 0; lane < kLanes; ++lane) results[lane] = std::bit_cast<Bits>(compute(lane));
    registers.write(arguments[0], results, active);
  }
}

template <auto kFunction, class Result, class... Sources>
constexpr Computation spread(Result (*)(Sources...)) {
  return [](RegisterFile& registers, const Argument* arguments, LaneMask active) {
    apply<kFunction, Result, Sources...>(registers, arguments, active, std::index_sequence_for<Sources...>{});
  };
}

template <auto kFunction>
constexpr Computation lanewise = spread<kFunction>(kFunction);

// clang-format off
template <class T> T copy(T a) { return a; }
template <class T> T choose(T a, T b, bool first) { return first ? a : b; }
template <class To, class From> To convert(From a) { return static_cast<To>(a); }
template <class T> bool equal(T a, T b) { return a == b; }
template <class T> bool not_equal(T a, T b) { return a != b; }
template <class T> bool less(T a, T b) { return a < b; }
template <class T> bool less_equal(T a, T b) { return a <= b; }
template <class T> T bit_and(T a, T b) { return a & b; }
template <class T> T bit_or(T a, T b) { return a | b; }
template <class T> T bit_xor(T a, T b) { return a ^ b; }
template <class T> T bit_not(T a) { return ~a; }
template <class T> T add(T a, T b) { return a + b; }
template <class T> T subtract(T a, T b) { return a - b; }
template <class T> T multiply(T a, T b) { return a * b; }
template <class T> T smaller(T a, T b) { return std::min(a, b); }
template <class T> T larger(T a, T b) { return std::max(a, b); }
// clang-format on

bool negate(bool a) { return !a; }
U32 low_half(U32 a) { return a & 0xFFFF; }
U32 pack(U32 low, U32 high) { return low | high << 16; }
U64 pack_words(U32 low, U32 high) { return low | U64{high} << 32; }
U64 multiply_wide(U32 a, U32 b) { return U64{a} * b; }
U32 multiply_high_32(U32 a, U32 b) { return static_cast<U32>(multiply_wide(a, b) >> 32); }
U64 multiply_high_64(U64 a, U64 b) { return static_cast<U64>(static_cast<__uint128_t>(a) * b >> 64); }

/// PTX leaves a quotient by zero unspecified, but does not trap.
template <class T>
T divide(T a, T b) {
  return b == 0 ? ~T{0} : a / b;
}

template <class T>
T shift_left(T a, U32 places) {
  return places >= 8 * sizeof(T) ? 0 : a << places;
}

template <class T>
T shift_right(T a, U32 places) {
  constexpr U32 kLastBit = 8 * sizeof(T) - 1;
  return std::is_unsigned_v<T> && places > kLastBit ? 0 : a >> std::min(places, kLastBit);
}

U32 lop3(U32 a, U32 b, U32 c, U32 table) {
  const auto row = [&](int index) { return 0 - (table >> index & 1); };
  const auto pick = [](U32 by, U32 if_clear, U32 if_set) { return if_clear ^ (by & (if_clear ^ if_set)); };
  return pick(a, pick(b, pick(c, row(0), row(1)), pick(c, row(2), row(3))),
              pick(b, pick(c, row(4), row(5)), pick(c, row(6), row(7))));
}

U32 permute(U32 a, U32 b, U32 selectors) {
  const U64 bytes = U64{b} << 32 | a;
  U32 result = 0;
  for (int i = 0; i < 4; ++i) {
    const U32 selector = selectors >> 4 * i;
    const U32 byte = bytes >> 8 * (selector & 7) & 0xFF;
    result |= ((selector & 8) != 0 ? (byte >> 7) * 0xFF : byte) << 8 * i;
  }
  return result;
}

template <class Whole>
void unpack(RegisterFile& registers, const Argument* arguments, LaneMask active) {
  constexpr int kHalf = 4 * sizeof(Whole);
  Lanes<U32> low, high;
  for (int lane = 0; lane < kLanes; ++lane) {
    const Whole whole = registers.read<Whole>(arguments[2], lane);
    low[lane] = static_cast<U32>(whole << kHalf >> kHalf);
    high[lane] = static_cast<U32>(whole >> kHalf);
  }
  registers.write(arguments[0], low, active);
  registers.write(arguments[1], high, active);
}

void unpack_bytes(RegisterFile& registers, const Argument* arguments, LaneMask active) {
  for (int i = 0; i < 4; ++i) {
    Lanes<U32> bytes;
    for (int lane = 0; lane < kLanes; ++lane) bytes[lane] = registers.read<U32>(arguments[4], lane) >> 8 * i & 0xFF;
    registers.write(arguments[i], bytes, active);
  }
}

/// A cache policy is opaque and changes no result.
U64 cache_policy() { return 0; }

double negate_f64(double a) { return -a; }
float add_f32(float a, float b) { return canonical(a + b); }
float subtract_f32(float a, float b) { return canonical(a - b); }
float multiply_f32(float a, float b) { return canonical(a * b); }
float multiply_toward_zero(float a, float b) {
  const double exact = double{a} * b;
  const auto nearest = static_cast<float>(exact);
  return canonical(std::abs(nearest) > std::abs(exact) ? std::nextafter(nearest, 0.0F) : nearest);
}
float divide_f32(float a, float b) { return canonical(a / b); }
float fma_f32(float a, float b, float c) { return canonical(std::fma(a, b, c)); }
double fma_f64(double a, double b, double c) { return std::fma(a, b, c); }
float abs_f32(float a) { return canonical(std::abs(a)); }
float negate_f32(float a) { return canonical(-a); }

// A number beats a NaN, and -0 is less than +0.
float min_f32(float a, float b) { return canonical(std::isnan(b) || a < b || (a == b && std::signbit(a)) ? a : b); }
float max_f32(float a, float b) { return canonical(std::isnan(b) || a > b || (a == b && std::signbit(b)) ? a : b); }

float flushed(float a) { return std::isnormal(a) || !std::isfinite(a) ? a : a * 0; }

// A card may differ from these in the last two bits.
float reciprocal_f32(float a) { return canonical(flushed(1 / flushed(a))); }
float inverse_root_f32(float a) { return canonical(static_cast<float>(1 / std::sqrt(double{flushed(a)}))); }
float exp2_f32(float a) { return canonical(flushed(static_cast<float>(std::exp2(double{a})))); }
// A card's logarithm errs by up to 2^-22, also where it is near zero, and its tangent by 2^-11 of itself.
float log2_f32(float a) { return canonical(static_cast<float>(std::log2(double{flushed(a)}))); }
float tanh_f32(float a) { return canonical(static_cast<float>(std::tanh(double{a}))); }

S32 round_to_s32(float a) {
  return std::isnan(a) ? 0 : static_cast<S32>(std::clamp<double>(std::nearbyint(a), -0x1p31, 0x1p31 - 1));
}

U32 f32_to_f16(float a) { return to_f16(a); }
U32 f32_to_bf16(float a) { return to_bf16(a); }
U32 f32_pair_to_f16(float high, float low) { return pack(to_f16(low), to_f16(high)); }
U32 f32_pair_to_bf16(float high, float low) { return pack(to_bf16(low), to_bf16(high)); }

/// The product is exact in a double. The sum is rounded to odd, so that the second rounding gives what one would.
double fma_for_16_bits(double a, double b, double c) {
  const double product = a * b, sum = product + c;
  const double taken_from_c = sum - product;
  const double error = (product - (sum - taken_from_c)) + (c - taken_from_c);
  if (error == 0 || !std::isfinite(sum)) return sum;
  return std::bit_cast<double>((std::bit_cast<U64>(sum) - (std::signbit(error) != std::signbit(sum) ? 1 : 0)) | 1);
}

template <auto kFunction, class... Pairs>
U32 on_bf16_pairs(Pairs... pairs) {
  return pack(to_bf16(kFunction(from_bf16(pairs)...)), to_bf16(kFunction(from_bf16(pairs >> 16)...)));
}

U32 fma_f16_pairs(U32 a, U32 b, U32 c) {
  const auto half = [&](int bit) {
    return to_f16(fma_for_16_bits(from_f16(a >> bit), from_f16(b >> bit), from_f16(c >> bit)));
  };
  return pack(half(0), half(16));
}

U32 e2m1_pair_to_f16(U32 byte) { return pack(to_f16(from_e2m1(byte)), to_f16(from_e2m1(byte >> 4))); }

U32 count_ones(U32 a) { return std::popcount(a); }

U64 from_parameter(U64 address) { return kGenericParameters + address; }

template <class T>
Computation find_comparison(Op op) {
  // clang-format off
  switch (op) {
    case Op::Equal:     return lanewise<equal<T>>;
    case Op::NotEqual:  return lanewise<not_equal<T>>;
    case Op::Less:      return lanewise<less<T>>;
    case Op::LessEqual: return lanewise<less_equal<T>>;
    default:            return nullptr;
  }
  // clang-format on
}

/// Operations that wrap use the unsigned type for both signs.
template <class T>
Computation find_integer(Op op) {
  using Bits = std::make_unsigned_t<T>;
  // clang-format off
  switch (op) {
    case Op::Move:
    case Op::LoadParam:
    case Op::ParameterAddress:
    case Op::ToGlobal:   return lanewise<copy<Bits>>;
    case Op::Select:     return lanewise<choose<Bits>>;
    case Op::Add:        return lanewise<add<Bits>>;
    case Op::Sub:        return lanewise<subtract<Bits>>;
    case Op::Mul:        return lanewise<multiply<Bits>>;
    case Op::Div:        return std::is_unsigned_v<T> ? lanewise<divide<Bits>> : nullptr;
    case Op::Min:        return lanewise<smaller<T>>;
    case Op::Max:        return lanewise<larger<T>>;
    case Op::And:        return lanewise<bit_and<Bits>>;
    case Op::Or:         return lanewise<bit_or<Bits>>;
    case Op::Xor:        return lanewise<bit_xor<Bits>>;
    case Op::Not:        return lanewise<bit_not<Bits>>;
    case Op::ShiftLeft:  return lanewise<shift_left<Bits>>;
    case Op::ShiftRight: return lanewise<shift_right<T>>;
    default:             return find_comparison<T>(op);
  }
  // clang-format on
}

/// Forms whose meaning is particular to their types.
struct TypedRow {
  ptx::Opcode opcode;
  Computation compute;
};

// clang-format off
constexpr auto kTypedRows = std::to_array<TypedRow>({
    {{Op::Move,   Type::Pred}, lanewise<copy<bool>>},
    {{Op::And,    Type::Pred}, lanewise<bit_and<bool>>},
    {{Op::Or,     Type::Pred}, lanewise<bit_or<bool>>},
    {{Op::Xor,    Type::Pred}, lanewise<bit_xor<bool>>},
    {{Op::Not,    Type::Pred}, lanewise<negate>},
    {{Op::Move,   Type::B16},  lanewise<copy<U32>>},
    {{Op::Select, Type::B16},  lanewise<choose<U32>>},

    {{Op::Pack,    Type::B32}, lanewise<pack>},
    {{Op::Unpack,  Type::B32}, unpack<U32>},
    {{Op::UnpackBytes, Type::B32}, unpack_bytes},
    {{Op::Pack,    Type::B64}, lanewise<pack_words>},
    {{Op::Unpack,  Type::B64}, unpack<U64>},
    {{Op::Lop3,    Type::B32}, lanewise<lop3>},
    {{Op::Permute, Type::B32}, lanewise<permute>},
    {{Op::CountOnes, Type::B32}, lanewise<count_ones>},
    {{Op::MulWide, Type::U32}, lanewise<multiply_wide>},
    {{Op::MulHigh, Type::U32}, lanewise<multiply_high_32>},
    {{Op::MulHigh, Type::U64}, lanewise<multiply_high_64>},
    {{Op::EvictFirstPolicy, Type::B64}, lanewise<cache_policy>},
    {{Op::FromParameter,    Type::U64}, lanewise<from_parameter>},
    {{Op::MapToBlock,       Type::U32}, lanewise<in_block>},

    {{Op::Add, Type::F32}, lanewise<add_f32>},
    {{Op::Sub, Type::F32}, lanewise<subtract_f32>},
    {{Op::Mul, Type::F32}, lanewise<multiply_f32>},
    {{Op::MulTowardZero, Type::F32}, lanewise<multiply_toward_zero>},
    {{Op::Div, Type::F32}, lanewise<divide_f32>},
    {{Op::Reciprocal, Type::F32}, lanewise<reciprocal_f32>},
    {{Op::InverseRoot, Type::F32}, lanewise<inverse_root_f32>},
    {{Op::Exp2, Type::F32}, lanewise<exp2_f32>},
    {{Op::Log2, Type::F32}, lanewise<log2_f32>},
    {{Op::Tanh, Type::F32}, lanewise<tanh_f32>},
    {{Op::Fma, Type::F32}, lanewise<fma_f32>},
    {{Op::Min, Type::F32}, lanewise<min_f32>},
    {{Op::Max, Type::F32}, lanewise<max_f32>},
    {{Op::Abs, Type::F32}, lanewise<abs_f32>},
    {{Op::Neg, Type::F32}, lanewise<negate_f32>},
    {{Op::Add, Type::F64}, lanewise<add<double>>},
    {{Op::Mul, Type::F64}, lanewise<multiply<double>>},
    {{Op::Fma, Type::F64}, lanewise<fma_f64>},
    {{Op::Equal, Type::F64}, lanewise<equal<double>>},
    {{Op::Neg, Type::F64}, lanewise<negate_f64>},
    {{Op::Fma, Type::F16x2}, lanewise<fma_f16_pairs>},
    {{Op::Fma, Type::BF16x2}, lanewise<on_bf16_pairs<fma_for_16_bits, U32, U32, U32>>},
    {{Op::Max, Type::BF16x2}, lanewise<on_bf16_pairs<max_f32, U32, U32>>},
    {{Op::Abs, Type::BF16x2}, lanewise<on_bf16_pairs<abs_f32, U32>>},

    {{Op::Convert, Type::U64,  Type::U32}, lanewise<convert<U64, U32>>},
    {{Op::Convert, Type::S64,  Type::S32}, lanewise<convert<S64, S32>>},
    {{Op::Convert, Type::U32,  Type::U64}, lanewise<convert<U32, U64>>},
    {{Op::Convert, Type::U16,  Type::U32}, lanewise<low_half>},
    {{Op::Convert, Type::U32,  Type::U16}, lanewise<copy<U32>>},
    {{Op::Convert, Type::F32,  Type::U32}, lanewise<convert<float, U32>>},
    {{Op::Convert, Type::F32,  Type::S32}, lanewise<convert<float, S32>>},
    {{Op::Convert, Type::S32,  Type::F32}, lanewise<round_to_s32>},
    {{Op::Convert, Type::F64,  Type::F32}, lanewise<convert<double, float>>},
    {{Op::Convert, Type::F32,  Type::F64}, lanewise<convert<float, double>>},
    {{Op::Convert, Type::F32,  Type::F16}, lanewise<from_f16>},
    {{Op::Convert, Type::F16,  Type::F32}, lanewise<f32_to_f16>},
    {{Op::Convert, Type::BF16, Type::F32}, lanewise<f32_to_bf16>},
    {{Op::ConvertPair, Type::F16x2,  Type::F32}, lanewise<f32_pair_to_f16>},
    {{Op::ConvertPair, Type::BF16x2, Type::F32}, lanewise<f32_pair_to_bf16>},
    {{Op::ConvertPair, Type::F16x2,  Type::E2M1}, lanewise<e2m1_pair_to_f16>},
});
// clang-format on

}  // namespace

Computation find_arithmetic(const ptx::Form& form) {
  const auto typed = std::ranges::find(kTypedRows, ptx::Opcode{form}, &TypedRow::opcode);
  if (typed != kTypedRows.end()) return typed->compute;
  // clang-format off
  switch (form.type) {
    case Type::B32:
    case Type::U32: return find_integer<U32>(form.op);
    case Type::S32: return find_integer<S32>(form.op);
    case Type::B64:
    case Type::U64: return find_integer<U64>(form.op);
    case Type::S64: return find_integer<S64>(form.op);
    case Type::F32: return find_comparison<float>(form.op);
    default:        return nullptr;
  }
  // clang-format on
}

}  // namespace ptxgen::sim
