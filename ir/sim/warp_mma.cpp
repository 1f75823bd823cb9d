// mma.sync. How cards other than Hopper add is as MMA-Sim describes it, and where scales lie as CUTLASS does.
#include <cmath>
#include <functional>

#include "ir/sim/computations.hpp"
#include "ir/sim/tensor_core.hpp"

namespace ptxgen::sim {
namespace {

using ptx::Op;
using ptx::Type;

/// An MMA of `kEights` times eight rows and eight columns, whose lanes have `kWords` registers of each row and column.
template <int kBits, int kEights, int kWords>
struct Shape {
  static constexpr int kRows = 8 * kEights, kColumns = 8, kDepth = 4 * kWords * 32 / kBits;
  // The operands are D, A, B and C, and then any scales.
  static constexpr int kSums = 2 * kEights, kB = kSums + kEights * kWords, kC = kB + kWords, kScales = kC + kSums;

  /// Calls `visit_a(row, k, bits)` and `visit_b(column, k, bits)` for every element.
  static void read(const RegisterFile& registers, const Argument* arguments, const auto& visit_a, const auto& visit_b) {
    read_fragment<kBits, kEights, kWords>(registers, arguments + kSums, visit_a);
    read_fragment<kBits, 1, kWords>(registers, arguments + kB, visit_b);
  }

  /// Sets each element of D to `compute(row, column, c)`.
  template <class T>
  static void accumulate(RegisterFile& registers, const Argument* arguments, const auto& compute) {
    std::array<Lanes<std::uint32_t>, kSums> d;
    for (int i = 0; i < kSums; ++i) {
      for (int lane = 0; lane < kLanes; ++lane) {
        const T c = registers.read<T>(arguments[kC + i], lane);
        const auto [row, column] = place_of_sum(lane, i);
        d[i][lane] = std::bit_cast<std::uint32_t>(compute(row, column, c));
      }
    }
    for (int i = 0; i < kSums; ++i) registers.write(arguments[i], d[i], kAllLanes);
  }
};

template <int kEights, int kWords, bool kSignedA>
void mma_integers(RegisterFile& registers, const Argument* arguments, LaneMask /*active*/) {
  using Mma = Shape<8, kEights, kWords>;
  std::array<std::array<std::int16_t, Mma::kDepth>, Mma::kRows> a;
  std::array<std::array<std::int16_t, Mma::kDepth>, Mma::kColumns> b;
  const auto with_sign = [](int bits) { return (bits ^ 0x80) - 0x80; };
  Mma::read(
      registers, arguments,
      [&](int row, int k, int bits) { a[row][k] = static_cast<std::int16_t>(kSignedA ? with_sign(bits) : bits); },
      [&](int column, int k, int bits) { b[column][k] = static_cast<std::int16_t>(with_sign(bits)); });
  Mma::template accumulate<std::uint32_t>(registers, arguments, [&](int row, int column, std::uint32_t c) {
    int sum = 0;
    for (int k = 0; k < Mma::kDepth; ++k) sum += a[row][k] * b[column][k];
    return c + static_cast<std::uint32_t>(sum);
  });
}

/// Before sm_90, a tensor core takes eight products in a pass and keeps one bit fewer.
template <int kExponentBits, int kWords, bool kOnePass>
void mma_16_bit(RegisterFile& registers, const Argument* arguments, LaneMask /*active*/) {
  using Mma = Shape<16, 2, kWords>;
  constexpr auto kSplit = split<kExponentBits, 15 - kExponentBits>;
  std::array<Factors<Mma::kDepth>, Mma::kRows> a;
  std::array<Factors<Mma::kDepth>, Mma::kColumns> b;
  Mma::read(
      registers, arguments, [&](int row, int k, std::uint32_t bits) { a[row].set(k, kSplit(bits)); },
      [&](int column, int k, std::uint32_t bits) { b[column].set(k, kSplit(bits)); });
  Mma::template accumulate<float>(registers, arguments, [&](int row, int column, float c) {
    if constexpr (kOnePass) return fused_dot<Mma::kDepth, 25>(a[row], b[column], 0, c);
    for (int first = 0; first < Mma::kDepth; first += 8) c = fused_dot<8, 24>(a[row], b[column], first, c);
    return c;
  });
}

using ByteMma = Shape<8, 2, 2>;
using ByteFactors = Factors<ByteMma::kDepth>;

/// `term_of_a(row, bits)` and `term_of_b(column, bits)` read an element, which goes to `place(k)` among the factors.
void mma_small_floats(RegisterFile& registers, const Argument* arguments, const auto& term_of_a, const auto& term_of_b,
                      const auto& place, const auto& dot) {
  std::array<ByteFactors, ByteMma::kRows> a;
  std::array<ByteFactors, ByteMma::kColumns> b;
  ByteMma::read(
      registers, arguments, [&](int row, int k, std::uint32_t bits) { a[row].set(place(k), term_of_a(row, bits)); },
      [&](int column, int k, std::uint32_t bits) { b[column].set(place(k), term_of_b(column, bits)); });
  ByteMma::accumulate<float>(registers, arguments,
                             [&](int row, int column, float c) { return dot(a[row], b[column], c); });
}

Term e4m3_term(int /*line*/, std::uint32_t bits) { return split_e4m3(bits); }
float full_dot(const ByteFactors& a, const ByteFactors& b, float c) {
  return fused_dot<ByteMma::kDepth, 25>(a, b, 0, c);
}

/// Ada takes 16 products in a pass, and keeps only 13 bits of their sum's fraction.
void mma_e4m3_short(RegisterFile& registers, const Argument* arguments, LaneMask /*active*/) {
  const auto dot = [](const ByteFactors& a, const ByteFactors& b, float c) {
    for (const int first : {0, 16})
      c = std::bit_cast<float>(std::bit_cast<std::uint32_t>(fused_dot<16, 13>(a, b, first, c)) & ~0x3FFU);
    return canonical(c);
  };
  mma_small_floats(registers, arguments, e4m3_term, e4m3_term, std::identity{}, dot);
}

/// For sm_90 and sm_100, ptxas makes two f16 MMAs of it: for the low halves of all registers, and for the high ones.
void mma_e4m3_as_f16(RegisterFile& registers, const Argument* arguments, LaneMask /*active*/) {
  const auto widened = [](int /*line*/, std::uint32_t bits) {
    const Term term = split_e4m3(bits);
    return split<5, 10>(to_f16(std::ldexp(term.significand, term.exponent)));
  };
  const auto place = [](int k) { return k / 2 % 2 * 16 + k / 4 * 2 + k % 2; };
  const auto dot = [](const ByteFactors& a, const ByteFactors& b, float c) {
    return canonical(c + fused_dot<16, 25>(a, b, 16, fused_dot<16, 25>(a, b, 0, 0)));
  };
  mma_small_floats(registers, arguments, widened, widened, place, dot);
}

void mma_e4m3(RegisterFile& registers, const Argument* arguments, LaneMask /*active*/) {
  mma_small_floats(registers, arguments, e4m3_term, e4m3_term, std::identity{}, full_dot);
}

/// An E2M1 code lies in bits 2 to 5 of its byte.
Term split_e2m1(std::uint32_t byte) {
  const float value = from_e2m1(byte >> 2);
  const int exponent = value == 0 ? 0 : std::max(std::ilogb(value), 0);
  return {std::ldexp(value, -exponent), value == 0 ? kZeroExponent : exponent};
}

/// The first two lanes of a quad have the scales of its two rows, and the first that of its column.
template <Type kA>
void mma_scaled(RegisterFile& registers, const Argument* arguments, LaneMask /*active*/) {
  constexpr int kOfA = ByteMma::kScales, kOfB = kOfA + 3;
  const auto scaled = [&](Term term, int argument, int lane) {
    const auto scale = static_cast<int>(registers.read<std::uint32_t>(arguments[argument], lane) & 0xFF);
    if (scale == 0xFF) return Term{NAN, kNonFiniteExponent};
    const bool is_number = term.exponent != kZeroExponent && term.exponent != kNonFiniteExponent;
    return Term{term.significand, term.exponent + (is_number ? scale - 127 : 0)};
  };
  const auto of_a = [&](int row, std::uint32_t bits) {
    return scaled(kA == Type::E2M1 ? split_e2m1(bits) : split_e4m3(bits), kOfA, row % 8 * 4 + row / 8);
  };
  const auto of_b = [&](int column, std::uint32_t bits) { return scaled(split_e4m3(bits), kOfB, column * 4); };
  mma_small_floats(registers, arguments, of_a, of_b, std::identity{}, full_dot);
}

/// Its operands are D[4], A[4], B[2] and C[4], and it rounds as one FMA after another.
void mma_f64(RegisterFile& registers, const Argument* arguments, LaneMask /*active*/) {
  constexpr int kDepth = 8, kQuad = 4, kA = 4, kB = 8, kC = 10;
  std::array<Lanes<std::uint64_t>, 4> d;
  for (int i = 0; i < 4; ++i) {
    for (int lane = 0; lane < kLanes; ++lane) {
      const auto [row, column] = place_of_sum(lane, i);
      auto sum = registers.read<double>(arguments[kC + i], lane);
      for (int k = 0; k < kDepth; ++k) {
        sum = std::fma(registers.read<double>(arguments[kA + k / kQuad * 2 + row / 8], row % 8 * kQuad + k % kQuad),
                       registers.read<double>(arguments[kB + k / kQuad], column * kQuad + k % kQuad), sum);
      }
      d[i][lane] = std::bit_cast<std::uint64_t>(sum);
    }
  }
  for (int i = 0; i < 4; ++i) registers.write(arguments[i], d[i], kAllLanes);
}

template <int kExponentBits, int kWords>
Computation for_16_bits(int compute_capability) {
  return compute_capability >= 90 ? mma_16_bit<kExponentBits, kWords, true> : mma_16_bit<kExponentBits, kWords, false>;
}

Computation for_e4m3(int compute_capability) {
  if (compute_capability >= 120) return mma_e4m3;
  return compute_capability >= 90 ? mma_e4m3_as_f16 : mma_e4m3_short;
}

}  // namespace

Computation find_warp_mma(const ptx::Form& form, int compute_capability) {
  const auto is = [&](Op op, Type source) { return form.op == op && form.source == source; };
  // clang-format off
  if (is(Op::MmaM8N8K16,  Type::U8))   return mma_integers<1, 1, false>;
  if (is(Op::MmaM8N8K16,  Type::S8))   return mma_integers<1, 1, true>;
  if (is(Op::MmaM16N8K16, Type::S8))   return mma_integers<2, 1, true>;
  if (is(Op::MmaM16N8K32, Type::U8))   return mma_integers<2, 2, false>;
  if (is(Op::MmaM16N8K32, Type::S8))   return mma_integers<2, 2, true>;
  if (is(Op::MmaM16N8K8,  Type::F16))  return for_16_bits<5, 1>(compute_capability);
  if (is(Op::MmaM16N8K16, Type::F16))  return for_16_bits<5, 2>(compute_capability);
  if (is(Op::MmaM16N8K16, Type::BF16)) return for_16_bits<8, 2>(compute_capability);
  if (is(Op::MmaM16N8K32, Type::E4M3)) return for_e4m3(compute_capability);
  if (is(Op::MmaScaled,   Type::E4M3)) return mma_scaled<Type::E4M3>;
  if (is(Op::MmaScaled,   Type::E2M1)) return mma_scaled<Type::E2M1>;
  if (is(Op::MmaM16N8K8,  Type::F64))  return mma_f64;
  // clang-format on
  return nullptr;
}

}  // namespace ptxgen::sim
