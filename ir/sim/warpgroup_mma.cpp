#include "ir/sim/warpgroup_mma.hpp"

#include <cstring>

#include "ir/sim/addresses.hpp"
#include "ir/sim/fault.hpp"
#include "ir/sim/tensor_core.hpp"

namespace ptxgen::sim {
namespace {

constexpr int kWarpRows = 16, kMostColumns = 256;

/// Where a tile lies in shared memory. `x` is a row of A or a column of B.
class TileLayout {
 public:
  explicit TileLayout(std::uint64_t descriptor)
      : start_{field(descriptor, 0)},
        leading_{field(descriptor, 16)},
        stride_{field(descriptor, 32)},
        swizzle_{std::array{0U, 128U, 64U, 32U}[descriptor >> 62]} {
    constexpr std::uint64_t kKnownBits = 0xC0003FFF3FFF3FFF;
    if ((descriptor & ~kKnownBits) == 0) return;
    fail(Check::Warpgroup, "the descriptor {:#018x} has reserved bits or a base offset, which is not simulated",
         descriptor);
  }

  /// The first or the second chunk of x's 32 bytes of k.
  std::uint32_t along_k(std::uint32_t x, std::uint32_t chunk) const {
    if (swizzle_ == 0) return start_ + x / 8 * stride_ + x % 8 * kChunkBytes + chunk * leading_;
    return swizzled(start_ + x / 8 * stride_ + x % 8 * swizzle_ + chunk * kChunkBytes, swizzle_);
  }

  /// In a transposed tile, the chunk with eight 16-bit elements from x on.
  std::uint32_t along_x(std::uint32_t x, std::uint32_t k) const {
    if (swizzle_ == 0) return start_ + x / 8 * stride_ + k / 8 * leading_ + k % 8 * kChunkBytes;
    return swizzled(start_ + 2 * x / swizzle_ * leading_ + 2 * x % swizzle_ + k / 8 * stride_ + k % 8 * swizzle_,
                    swizzle_);
  }

 private:
  static std::uint32_t field(std::uint64_t descriptor, int shift) {
    return (descriptor >> shift & 0x3FFF) * kChunkBytes;
  }

  std::uint32_t start_, leading_, stride_, swizzle_;
};

/// The elements have the type `Bits`, and the tensor core keeps `kFractionBits` in its sum and no more in its result.
template <class Bits, Term (*kSplit)(std::uint32_t), int kFractionBits>
struct Multiplier {
  static constexpr int kBits = 8 * sizeof(Bits), kPerChunk = kChunkBytes / sizeof(Bits), kDepth = 2 * kPerChunk;
  using Lines = std::span<Factors<kDepth>>;

  static Term decode(std::uint32_t bits, bool negated) { return kSplit(negated ? bits ^ 1U << (kBits - 1) : bits); }

  static void gather(const WarpgroupMma::Factor& factor, int first, Lines lines, const ChunkReader& read) {
    const TileLayout layout{factor.descriptor};
    const auto decode_chunk = [&](std::uint32_t address, const auto& set) {
      std::array<Bits, kPerChunk> elements;
      std::memcpy(elements.data(), read(address), kChunkBytes);
      for (int i = 0; i < kPerChunk; ++i) set(i, decode(elements[i], factor.negated));
    };
    const int x_step = factor.transposed ? kPerChunk : 1, k_step = factor.transposed ? 1 : kPerChunk;
    for (int x = 0; x < std::ssize(lines); x += x_step) {
      for (int k = 0; k < kDepth; k += k_step) {
        if (factor.transposed) {
          decode_chunk(layout.along_x(first + x, k), [&](int i, Term term) { lines[x + i].set(k, term); });
        } else {
          decode_chunk(layout.along_k(first + x, k / kPerChunk), [&](int i, Term term) { lines[x].set(k + i, term); });
        }
      }
    }
  }

  static void run(const WarpgroupMma& mma, int warp_in_group, RegisterFile& registers, const ChunkReader& read) {
    std::array<Factors<kDepth>, kWarpRows> a;
    std::array<Factors<kDepth>, kMostColumns> b;
    if (mma.a_registers.empty()) {
      gather(mma.a, warp_in_group * kWarpRows, a, read);
    } else {
      read_fragment<kBits, 2>(registers, mma.a_registers.data(),
                              [&](int row, int k, std::uint32_t bits) { a[row].set(k, decode(bits, mma.a.negated)); });
    }
    gather(mma.b, 0, Lines{b}.first(mma.form.width), read);
    // Much of a small problem's tile is padding, whose sums stay zero.
    std::array<std::int16_t, kWarpRows> a_tops;
    std::array<std::int16_t, kMostColumns> b_tops;
    const auto top_exponent = [](const Factors<kDepth>& line) { return std::ranges::max(line.exponents); };
    std::ranges::transform(a, a_tops.begin(), top_exponent);
    std::ranges::transform(Lines{b}.first(mma.form.width), b_tops.begin(), top_exponent);
    for (int i = 0; i < std::ssize(mma.sums); ++i) {
      Lanes<std::uint32_t>& sums = registers.words[mma.sums[i].index];
      for (int lane = 0; lane < kLanes; ++lane) {
        const auto [row, column] = place_of_sum(lane, i);
        const float addend = mma.accumulates ? std::bit_cast<float>(sums[lane]) : 0;
        const bool stays_zero = addend == 0 && a_tops[row] + b_tops[column] < kZeroExponent / 2;
        const float sum = stays_zero ? 0 : fused_dot<kDepth, kFractionBits>(a[row], b[column], 0, addend);
        sums[lane] = std::bit_cast<std::uint32_t>(sum);
        if constexpr (kFractionBits < 23) sums[lane] &= ~0U << (23 - kFractionBits);
      }
    }
  }
};

std::uint64_t uniform_descriptor(const RegisterFile& registers, Argument argument) {
  const Lanes<std::uint64_t>& lanes = registers.double_words[argument.index];
  if (std::ranges::count(lanes, lanes[0]) != kLanes) fail(Check::Warpgroup, "the lanes have different descriptors");
  return lanes[0];
}

}  // namespace

WarpgroupMma::WarpgroupMma(const ptx::Form& mma_form, const RegisterFile& registers, const Argument* arguments)
    : form{mma_form}, sums{arguments, static_cast<std::size_t>(form.slots[0].count)} {
  const Argument* next = arguments + sums.size();
  const auto next_is = [&](int value) { return registers.read<int>(*next++, 0) == value; };
  if (form.op == ptx::Op::WarpgroupMma) {
    a_registers = {next, static_cast<std::size_t>(form.slots[1].count)};
    next += a_registers.size();
  } else {
    a.descriptor = uniform_descriptor(registers, *next++);
  }
  b.descriptor = uniform_descriptor(registers, *next++);
  accumulates = next_is(1);
  a.negated = next_is(-1);
  b.negated = next_is(-1);
  if (bits(form.source) != 16) return;
  a.transposed = a_registers.empty() && next_is(1);
  b.transposed = next_is(1);
}

void multiply(const WarpgroupMma& mma, int warp_in_group, RegisterFile& registers, const ChunkReader& read) {
  const auto run = mma.form.source == ptx::Type::E4M3  ? Multiplier<std::uint8_t, split_e4m3, 13>::run
                   : mma.form.source == ptx::Type::F16 ? Multiplier<std::uint16_t, split<5, 10>, 25>::run
                                                       : Multiplier<std::uint16_t, split<8, 7>, 25>::run;
  run(mma, warp_in_group, registers, read);
}

}  // namespace ptxgen::sim
