// Instructions that combine a whole warp's registers. The caller has checked that every lane is active.
#include <cmath>

#include "ir/sim/computations.hpp"
#include "ir/sim/tensor_core.hpp"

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

void vote_any(RegisterFile& registers, const Argument* arguments, LaneMask active) {
  registers.write(arguments[0], registers.predicates[arguments[1].index] != 0 ? kAllLanes : LaneMask{0}, active);
}

void elect(RegisterFile& registers, const Argument* arguments, LaneMask active) {
  registers.write(arguments[0], kLaneBit[first_lane(active)], active);
}

// An m16n8 MMA's operands are D[4], A[4], B[2] and C[4].
constexpr int kRows = 16, kColumns = 8;
constexpr int kFirstA = 4, kFirstB = 8, kFirstC = 10;

template <class T, int kHeight, int kWidth>
using Matrix = std::array<std::array<T, kWidth>, kHeight>;

/// Calls `visit_a(row, k, bits)` and `visit_b(column, k, bits)` for every element of `kBits` bits.
template <int kBits>
void read_factors(const RegisterFile& registers, const Argument* arguments, const auto& visit_a, const auto& visit_b) {
  read_fragment<kBits, 2>(registers, arguments + kFirstA, visit_a);
  read_fragment<kBits, 1>(registers, arguments + kFirstB, visit_b);
}

/// Sets each element of D to `compute(row, column, c)`.
template <class T>
void accumulate(RegisterFile& registers, const Argument* arguments, const auto& compute) {
  std::array<Lanes<std::uint32_t>, 4> d;
  for (int i = 0; i < 4; ++i) {
    for (int lane = 0; lane < kLanes; ++lane) {
      const T c = registers.read<T>(arguments[kFirstC + i], lane);
      const auto [row, column] = place_of_sum(lane, i);
      d[i][lane] = std::bit_cast<std::uint32_t>(compute(row, column, c));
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

/// Before sm_90, a tensor core takes the 16 products in two passes and keeps one bit fewer.
template <int kExponentBits, bool kOnePass>
void mma_16_bit(RegisterFile& registers, const Argument* arguments, LaneMask /*active*/) {
  constexpr auto kSplit = split<kExponentBits, 15 - kExponentBits>;
  std::array<Factors<16>, kRows> a;
  std::array<Factors<16>, kColumns> b;
  read_factors<16>(
      registers, arguments, [&](int row, int k, std::uint32_t bits) { a[row].set(k, kSplit(bits)); },
      [&](int column, int k, std::uint32_t bits) { b[column].set(k, kSplit(bits)); });
  accumulate<float>(registers, arguments, [&](int row, int column, float c) {
    if constexpr (kOnePass) return fused_dot<16, 25>(a[row], b[column], 0, c);
    return fused_dot<8, 24>(a[row], b[column], 8, fused_dot<8, 24>(a[row], b[column], 0, c));
  });
}

/// Its operands are D[4], A[2], B and C[4], and it rounds as one FMA after another.
void mma_f64(RegisterFile& registers, const Argument* arguments, LaneMask /*active*/) {
  constexpr int kDepth = 4, kB = 6, kC = 7;
  std::array<Lanes<std::uint64_t>, 4> d;
  for (int i = 0; i < 4; ++i) {
    for (int lane = 0; lane < kLanes; ++lane) {
      const auto [row, column] = place_of_sum(lane, i);
      auto sum = registers.read<double>(arguments[kC + i], lane);
      for (int k = 0; k < kDepth; ++k) {
        sum = std::fma(registers.read<double>(arguments[kFirstA + row / 8], row % 8 * kDepth + k),
                       registers.read<double>(arguments[kB], column * kDepth + k), sum);
      }
      d[i][lane] = std::bit_cast<std::uint64_t>(sum);
    }
  }
  for (int i = 0; i < 4; ++i) registers.write(arguments[i], d[i], kAllLanes);
}

}  // namespace

Computation find_collective(const ptx::Form& form, int compute_capability) {
  const bool one_pass = compute_capability >= 90;
  if (form.op == Op::ShuffleXor) return shuffle<Op::ShuffleXor>;
  if (form.op == Op::ShuffleIndex) return shuffle<Op::ShuffleIndex>;
  if (form.op == Op::VoteAny) return vote_any;
  if (form.op == Op::Elect) return elect;
  if (form.op == Op::MmaM16N8K4) return mma_f64;
  if (form.op == Op::MmaM16N8K32 && form.source == Type::U8) return mma_u8_s8;
  if (form.op == Op::MmaM16N8K16 && form.type == Type::F32) {
    if (form.source == Type::F16) return one_pass ? mma_16_bit<5, true> : mma_16_bit<5, false>;
    if (form.source == Type::BF16) return one_pass ? mma_16_bit<8, true> : mma_16_bit<8, false>;
  }
  return nullptr;
}

}  // namespace ptxgen::sim
