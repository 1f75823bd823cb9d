// Instructions that combine a whole warp's registers. The caller has checked that every lane is active.
#include "ir/sim/computations.hpp"
#include "ir/sim/floats.hpp"

namespace ptxgen::sim {
namespace {

using ptx::Op;
using ptx::Type;

template <Op kOp>
void shuffle(RegisterFile& registers, const Argument* arguments, LaneMask active) {
  const int control = registers.read<int>(arguments[3], 0);
  const int segment_bits = control >> 8 & 31;
  Lanes<std::uint32_t> results;
  for (int lane = 0; lane < kLanes; ++lane) {
    const int operand = registers.read<int>(arguments[2], lane) & 31;
    const int first = lane & segment_bits, last = first | (control & 31 & ~segment_bits);
    const int source = kOp == Op::ShuffleXor ? lane ^ operand : first | (operand & ~segment_bits);
    results[lane] = registers.read<std::uint32_t>(arguments[1], source <= last ? source : lane);
  }
  registers.write(arguments[0], results, active);
}

void elect(RegisterFile& registers, const Argument* arguments, LaneMask active) {
  registers.write(arguments[0], kLaneBit[first_lane(active)], active);
}

// An m16n8 MMA's operands are D[4], A[4], B[2] and C[4]. Each group of four lanes holds rows `group` and `group + 8`
// of A, C and D, and column `group` of B.
constexpr int kRows = 16, kColumns = 8;
constexpr int kFirstA = 4, kFirstB = 8, kFirstC = 10;

template <class T, int kHeight, int kWidth>
using Matrix = std::array<std::array<T, kWidth>, kHeight>;

/// Calls `visit_a(row, k, bits)` and `visit_b(column, k, bits)` for every element of `kBits` bits.
template <int kBits>
void read_factors(const RegisterFile& registers, const Argument* arguments, const auto& visit_a, const auto& visit_b) {
  constexpr int kPerWord = 32 / kBits;
  for (int lane = 0; lane < kLanes; ++lane) {
    for (int element = 0; element < kPerWord; ++element) {
      const auto bits = [&](int argument) {
        return registers.read<std::uint32_t>(arguments[argument], lane) >> element * kBits & ((1U << kBits) - 1);
      };
      const int group = lane / 4, k = lane % 4 * kPerWord + element;
      for (int i = 0; i < 4; ++i) visit_a(group + i % 2 * 8, k + i / 2 * 4 * kPerWord, bits(kFirstA + i));
      for (int i = 0; i < 2; ++i) visit_b(group, k + i * 4 * kPerWord, bits(kFirstB + i));
    }
  }
}

/// Sets each element of D to `compute(row, column, c)`.
template <class T>
void accumulate(RegisterFile& registers, const Argument* arguments, const auto& compute) {
  std::array<Lanes<std::uint32_t>, 4> d;
  for (int i = 0; i < 4; ++i) {
    for (int lane = 0; lane < kLanes; ++lane) {
      const T c = registers.read<T>(arguments[kFirstC + i], lane);
      d[i][lane] = std::bit_cast<std::uint32_t>(compute(lane / 4 + i / 2 * 8, lane % 4 * 2 + i % 2, c));
    }
  }
  for (int i = 0; i < 4; ++i) registers.write(arguments[i], d[i], kAllLanes);
}

void mma_u8_s8(RegisterFile& registers, const Argument* arguments, LaneMask /*active*/) {
  constexpr int kDepth = 32;
  Matrix<std::int16_t, kRows, kDepth> a;
  Matrix<std::int16_t, kColumns, kDepth> b;
  read_factors<8>(
      registers, arguments, [&](int row, int k, int bits) { a[row][k] = static_cast<std::int16_t>(bits); },
      [&](int column, int k, int bits) { b[column][k] = static_cast<std::int16_t>((bits ^ 0x80) - 0x80); });
  accumulate<std::uint32_t>(registers, arguments, [&](int row, int column, std::uint32_t c) {
    int sum = 0;
    for (int k = 0; k < kDepth; ++k) sum += a[row][k] * b[column][k];
    return c + static_cast<std::uint32_t>(sum);
  });
}

/// A float as significand * 2^exponent. A subnormal keeps its format's lowest exponent, as in a tensor core.
struct Term {
  float significand;
  int exponent;
};

// Exponents that stand out in any sum of two: a zero's never leads, and that of an infinity or NaN always does.
constexpr int kZeroExponent = -1000, kNonFiniteExponent = 4000;

template <int kExponentBits, int kFractionBits>
Term split(std::uint32_t bits) {
  constexpr int kAllOnes = (1 << kExponentBits) - 1, kOne = 1 << kFractionBits;
  const int field = static_cast<int>(bits >> kFractionBits & kAllOnes);
  const int fraction = static_cast<int>(bits & (kOne - 1));
  const float sign = (bits >> (kExponentBits + kFractionBits) & 1) != 0 ? -1 : 1;
  if (field == kAllOnes) return {fraction == 0 ? sign * HUGE_VALF : NAN, kNonFiniteExponent};
  if (field == 0 && fraction == 0) return {0, kZeroExponent};
  return {sign * static_cast<float>(field == 0 ? fraction : kOne + fraction) / kOne, std::max(field, 1) - kAllOnes / 2};
}

/// A row of A or a column of B.
struct Factors {
  std::array<float, 16> significands;
  std::array<std::int16_t, 16> exponents;

  void set(int k, Term term) {
    significands[k] = term.significand;
    exponents[k] = static_cast<std::int16_t>(term.exponent);
  }
};

float truncate_to_f32(double x) {
  if (std::abs(x) >= 0x1p128) return x < 0 ? -HUGE_VALF : HUGE_VALF;
  const auto nearest = static_cast<float>(x);
  return std::bit_cast<float>(std::bit_cast<std::uint32_t>(nearest) - (std::abs(nearest) > std::abs(x) ? 1 : 0));
}

/// One pass of a tensor core over `kCount` products and the addend: all are aligned to the largest exponent and cut to
/// `kFractionBits`, then added exactly, and the sum is cut to an f32. Nothing rounds to nearest.
template <int kCount, int kFractionBits>
float fused_dot(const Factors& a, const Factors& b, int first, float addend) {
  constexpr int kLowestAlignment = -108 - kFractionBits;
  const Term c = split<8, 23>(std::bit_cast<std::uint32_t>(addend));
  std::array<std::int16_t, kCount> exponents;
  std::array<float, kCount> products;
  auto top = static_cast<std::int16_t>(std::max(c.exponent, kLowestAlignment));
#pragma GCC unroll 1  // Or g++ unrolls these short loops and never vectorises them.
  for (int k = 0; k < kCount; ++k) {
    products[k] = a.significands[first + k] * b.significands[first + k];
    exponents[k] = static_cast<std::int16_t>(a.exponents[first + k] + b.exponents[first + k]);
    top = std::max(top, exponents[k]);
  }
  if (top >= kNonFiniteExponent + kZeroExponent) {
    float sum = c.significand;
    for (const float product : products) sum += product;
    return canonical(sum);
  }
  const auto align = [top](float significand, int exponent) {
    const auto field = std::max<std::int16_t>(static_cast<std::int16_t>(exponent - top + kFractionBits + 127), 64);
    return static_cast<std::int32_t>(significand * std::bit_cast<float>(field << 23));
  };
  // Each product is below 4, so sixteen of them still fit.
  std::int32_t sum = 0;
#pragma GCC unroll 1
  for (int k = 0; k < kCount; ++k) sum += align(products[k], exponents[k]);
  const double total = static_cast<double>(sum) + align(c.significand, c.exponent);
  return truncate_to_f32(total * power_of_two(top - kFractionBits));
}

/// Before sm_90, a tensor core takes the 16 products in two passes and keeps one bit fewer.
template <int kExponentBits, bool kOnePass>
void mma_16_bit(RegisterFile& registers, const Argument* arguments, LaneMask /*active*/) {
  constexpr auto kSplit = split<kExponentBits, 15 - kExponentBits>;
  std::array<Factors, kRows> a;
  std::array<Factors, kColumns> b;
  read_factors<16>(
      registers, arguments, [&](int row, int k, std::uint32_t bits) { a[row].set(k, kSplit(bits)); },
      [&](int column, int k, std::uint32_t bits) { b[column].set(k, kSplit(bits)); });
  accumulate<float>(registers, arguments, [&](int row, int column, float c) {
    if constexpr (kOnePass) return fused_dot<16, 25>(a[row], b[column], 0, c);
    return fused_dot<8, 24>(a[row], b[column], 8, fused_dot<8, 24>(a[row], b[column], 0, c));
  });
}

}  // namespace

Computation find_collective(const ptx::Form& form, int compute_capability) {
  const bool one_pass = compute_capability >= 90;
  if (form.op == Op::ShuffleXor) return shuffle<Op::ShuffleXor>;
  if (form.op == Op::ShuffleIndex) return shuffle<Op::ShuffleIndex>;
  if (form.op == Op::Elect) return elect;
  if (form.op == Op::MmaM16N8K32 && form.source == Type::U8) return mma_u8_s8;
  if (form.op == Op::MmaM16N8K16 && form.type == Type::F32) {
    if (form.source == Type::F16) return one_pass ? mma_16_bit<5, true> : mma_16_bit<5, false>;
    if (form.source == Type::BF16) return one_pass ? mma_16_bit<8, true> : mma_16_bit<8, false>;
  }
  return nullptr;
}

}  // namespace ptxgen::sim
