// What mma and wgmma share: where a warp's registers lie in a matrix, and how a tensor core sums.
#pragma once

#include "ir/sim/floats.hpp"
#include "ir/sim/registers.hpp"

namespace ptxgen::sim {

/// Calls `visit(line, k, bits)` for every element of a fragment with `kEights` times eight lines, which are rows of A
/// or columns of B. Each group of four lanes holds one line of every eight, in `kWords` registers.
template <int kBits, int kEights, int kWords = 2>
void read_fragment(const RegisterFile& registers, const Argument* fragment, const auto& visit) {
  constexpr int kPerWord = 32 / kBits;
  for (int i = 0; i < kWords * kEights; ++i) {
    for (int lane = 0; lane < kLanes; ++lane) {
      const auto word = registers.read<std::uint32_t>(fragment[i], lane);
      for (int element = 0; element < kPerWord; ++element) {
        visit(lane / 4 + i % kEights * 8, (i / kEights * 4 + lane % 4) * kPerWord + element,
              word >> element * kBits & ((1U << kBits) - 1));
      }
    }
  }
}

struct Place {
  int row, column;
};

/// Where a lane's sum of this index lies among the warp's 16 rows.
inline Place place_of_sum(int lane, int index) {
  return {lane / 4 + index / 2 % 2 * 8, index / 4 * 8 + lane % 4 * 2 + index % 2};
}

/// A float as significand * 2^exponent. A subnormal keeps its format's lowest exponent, as in a tensor core.
struct Term {
  float significand;
  int exponent;
};

// Exponents that stand out in any sum of two: a zero's never leads, and that of an infinity or NaN always does.
inline constexpr int kZeroExponent = -1000, kNonFiniteExponent = 4000;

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

/// Its highest exponent holds ordinary numbers, and one NaN.
inline Term split_e4m3(std::uint32_t bits) {
  if ((bits & 0x78) != 0x78 || (bits & 7) == 7) return split<4, 3>(bits);
  return {split<4, 3>(bits - 8).significand, 8};
}

/// A row of A or a column of B.
template <int kDepth>
struct Factors {
  std::array<float, kDepth> significands;
  std::array<std::int16_t, kDepth> exponents;

  void set(int k, Term term) {
    significands[k] = term.significand;
    exponents[k] = static_cast<std::int16_t>(term.exponent);
  }
};

inline float truncate_to_f32(double x) {
  if (std::abs(x) >= 0x1p128) return x < 0 ? -HUGE_VALF : HUGE_VALF;
  const auto nearest = static_cast<float>(x);
  return std::bit_cast<float>(std::bit_cast<std::uint32_t>(nearest) - (std::abs(nearest) > std::abs(x) ? 1 : 0));
}

/// One pass of a tensor core over `kCount` products and the addend: all are aligned to the largest exponent and cut to
/// `kFractionBits`, then added exactly, and the sum is cut to an f32. Nothing rounds to nearest.
template <int kCount, int kFractionBits, int kDepth>
float fused_dot(const Factors<kDepth>& a, const Factors<kDepth>& b, int first, float addend) {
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
  constexpr bool kFitsWord = kCount * (std::int64_t{4} << kFractionBits) <= std::int64_t{1} << 31;  // each is below 4
  std::conditional_t<kFitsWord, std::int32_t, std::int64_t> sum = 0;
#pragma GCC unroll 1
  for (int k = 0; k < kCount; ++k) sum += align(products[k], exponents[k]);
  const double total = static_cast<double>(sum) + align(c.significand, c.exponent);
  return truncate_to_f32(total * power_of_two(top - kFractionBits));
}

}  // namespace ptxgen::sim
