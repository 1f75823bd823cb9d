// Floats to E4M3. The values that share a scale are a stretch, which goes to a team of neighbouring lanes. In one sweep
// each lane takes two runs of 8 values, a team's width apart, so that every access of the team is contiguous.
// Where all values share a given scale, a stretch is just one sweep of a warp.
#include <algorithm>
#include <bit>
#include <numeric>
#include <optional>

#include <fmt/format.h>

#include "emitters/formats/activations.hpp"
#include "emitters/kit/module_builder.hpp"
#include "emitters/quantize/quantize.hpp"
#include "ptxgen/dsl/convert.hpp"
#include "ptxgen/tile/reduce.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;
using model::Expr;

constexpr int kE4m3Threads = 128;
constexpr int kRunsPerSweep = 2;
constexpr int kMostE4m3Blocks = 1 << 16;

constexpr float kLargestCode = 448;
constexpr std::uint32_t kSmallestNormal = 0x0080'0000;
constexpr std::uint32_t kNanCode = 0x7F;
constexpr std::uint32_t kNanCodes = kNanCode * 0x0101'0101;

/// The code nearest to a magnitude of at most 448, in the low byte. Adding 2^20 times the magnitude's power of two
/// rounds it to three bits of mantissa, and leaves them in the sum's lowest bits.
U32 nearest_code(const F32& magnitude) {
  constexpr std::uint32_t kLowestBinade = (127 - 6) << 23;
  const U32 binade = max(bits_of(magnitude) & kExponentBits, kLowestBinade);
  return bits_of(fma(float_of(binade), 0x1p20F, magnitude)) + (binade >> 20) - (kLowestBinade >> 20);
}

/// One byte from the word of each of four values.
U32 gather(const RunValues& values, int first, int byte, const auto& word_of) {
  return pack_bytes([&](int i) { return word_of(values[i]); }, first, byte);
}

/// It may be any float, and too small for the values, so this divides in full and saturates.
struct GivenScale {
  F32 scale;

  U32 four_codes(const RunValues& values, int first) const {
    return gather(values, first, 0, [&](const F32& value) {
      const F32 quotient = value / scale;
      const U32 magnitude = bits_of(abs(quotient));
      const U32 code = nearest_code(float_of(min(magnitude, std::bit_cast<std::uint32_t>(kLargestCode))));
      return select(magnitude > kExponentBits, kNanCode, select_bits(0x80, bits_of(quotient) >> 24, code));
    });
  }
};

/// A stretch's scale, from the bits of its largest magnitude. It is normal, so that its reciprocal is finite.
class Scale {
 public:
  Scale(const U32& largest, bool power_of_two) : finite_(largest < kExponentBits), power_of_two_(power_of_two) {
    U32 bits = max(bits_of(float_of(largest) / kLargestCode), kSmallestNormal);
    if (power_of_two) bits = (bits + (kSmallestNormal - 1)) & kExponentBits;
    value_ = float_of(select(finite_, select(largest == 0, bits_of(1.0F), bits), 0x7FFF'FFFF));
    reciprocal_ = F32{1.0F} / value_;
  }

  U32 bits() const { return bits_of(value_); }

  U32 four_codes(const RunValues& values, int first) const {
    const U32 magnitudes = gather(values, first, 0, [&](const F32& value) { return nearest_code(divide(abs(value))); });
    return select(finite_, select_bits(0x8080'8080, gather(values, first, 3, bits_of), magnitudes), kNanCodes);
  }

 private:
  /// One Newton step on the product with the reciprocal costs far less than a division.
  F32 divide(const F32& magnitude) const {
    const F32 estimate = magnitude * reciprocal_;
    return power_of_two_ ? estimate : F32{fma(fma(estimate, -value_, magnitude), reciprocal_, estimate)};
  }

  Pred finite_;
  bool power_of_two_;
  F32 value_;
  F32 reciprocal_;
};

/// One lane's share of a stretch.
struct Stretch {
  model::Element input;
  int team;
  int unit;  ///< Divides a run, and where the stretch starts and ends.
  U32 rank;
  Ptr x;
  Ptr y;
  U32 length;

  using Sweep = std::array<RunValues, kRunsPerSweep>;

  U32 column(const U32& start, int run) const { return start + (rank + run * team) * kRunColumns; }
  U32 valid(const U32& column) const { return min(saturating_sub(length, column), kRunColumns).multiple_of(unit); }

  Sweep load(const U32& start) const {
    Sweep sweep;
    for (int run = 0; run < kRunsPerSweep; ++run) {
      const U32 at = column(start, run);
      sweep[run] = load_values(input, x.at(at, info(input).block_bytes), {.valid_columns = valid(at)});
    }
    return sweep;
  }

  void store_codes(const U32& start, const Sweep& sweep, const auto& scale) const {
    for (int run = 0; run < kRunsPerSweep; ++run) {
      const U32 at = column(start, run);
      const Words codes{scale.four_codes(sweep[run], 0), scale.four_codes(sweep[run], 4)};
      if (unit == kRunColumns) {
        store_words(y + at, codes, at < length);
        continue;
      }
      for (int i = 0; i < kRunColumns; i += unit) store(y + at + i, codes[i / 4] >> i % 4 * 8, unit, at + i < length);
    }
  }
};

U32 largest_in(const Stretch::Sweep& sweep) {
  std::vector<F32> all;
  for (const RunValues& values : sweep) all.insert(all.end(), values.begin(), values.end());
  return largest_bits(all);
}

/// Stores the codes, and gives the scale. A stretch of one sweep stays in registers; a longer one is read twice.
Scale quantize_stretch(Kernel& k, const Stretch& stretch, const U32& longest, bool power_of_two) {
  const auto scale_of = [&](const U32& largest) {
    return Scale{tile::reduce_lanes(largest, stretch.team, tile::largest), power_of_two};
  };
  const unsigned sweep_columns = stretch.team * kRunsPerSweep * kRunColumns;
  if (longest.facts().max <= sweep_columns) {
    const Stretch::Sweep sweep = stretch.load(0);
    const Scale scale = scale_of(largest_in(sweep));
    stretch.store_codes(0, sweep, scale);
    return scale;
  }
  const Range sweeps{U32{0}, longest, sweep_columns};
  const Var largest{k, U32{0}};
  k.loop("measure", sweeps, [&](const U32& start) {
    const U32 next = largest_in(stretch.load(start));
    largest.set(max(largest.get(), next));
  });
  const Scale scale = scale_of(largest.get());
  k.loop("encode", sweeps, [&](const U32& start) { stretch.store_codes(start, stretch.load(start), scale); });
  return scale;
}

std::int64_t stretch_columns(const QuantizeProblem& quantize) {
  return std::min<std::int64_t>(quantize.has_y_scales() ? quantize.block : kWarpSize * kRunsPerSweep * kRunColumns,
                                quantize.k.max);
}

std::string scales_text(const QuantizeProblem& quantize) {
  if (!quantize.has_y_scales()) return "one given scale";
  return fmt::format("{} scales for {}", quantize.scale == E4m3Scale::PowerOfTwo ? "power-of-two" : "f32",
                     quantize.block);
}

/// `unit` is as in Stretch, and divides k.
void add_variant(ModuleBuilder& module, const QuantizeProblem& quantize, const Job& job, int unit, const Expr& guard) {
  const std::int64_t block = stretch_columns(quantize);
  const int team = static_cast<int>(
      std::bit_ceil(std::min<std::uint64_t>((block - 1) / (kRunsPerSweep * kRunColumns) + 1, kWarpSize)));
  const int teams = kE4m3Threads / team;
  const Expr per_row = ceil_div(expression("k", quantize.k), block);
  const Expr count = expression("m", quantize.m) * per_row;
  const std::int64_t most_per_row = (quantize.k.max - 1) / block + 1;

  EntryBuilder k{job.interface, fmt::format("{}_by{}", job.entry_prefix(), unit), job.target(), kE4m3Threads};
  const Ptr x = k.operand("x");
  const Ptr y = k.operand("y");
  const auto y_scales = quantize.has_y_scales() ? std::optional{k.operand("y_scales")} : std::nullopt;
  const auto given = y_scales ? std::nullopt : std::optional{GivenScale{k.scalar("scale")}};
  const U32 columns = k.extent("k", quantize.k);
  const U64 stretches_per_row = widen(k.size("stretches_per_row", per_row, most_per_row));
  const U64 stretches = widen(k.size("stretches", count, quantize.m.max * most_per_row));
  const U32 rank = k.thread() % team;

  k.wait_for_previous_kernel();
  k.let_next_kernel_start();
  k.loop("stretches", {widen(k.block()) * teams, stretches, kMostE4m3Blocks * teams}, [&](const U64& first) {
    const U64 index = first + widen(k.thread() / team);
    const Pred exists = index < stretches;
    const U64 row = index / stretches_per_row;
    const U32 column = narrow(index - row * stretches_per_row) * block;
    const U64 start = (row * widen(columns) + widen(column)).multiple_of(unit);
    const Stretch stretch{.input = quantize.input,
                          .team = team,
                          .unit = unit,
                          .rank = rank,
                          .x = x + start * info(quantize.input).block_bytes,
                          .y = y + start,
                          .length = select(exists, min(columns - column, block), 0)};
    if (given) return stretch.store_codes(0, stretch.load(0), *given);
    const Scale scale =
        quantize_stretch(k, stretch, min(columns, block).at_most(block), quantize.scale == E4m3Scale::PowerOfTwo);
    store(*y_scales + index * 4, scale.bits(), 4, exists & (rank == 0));
  });
  module.add({guard, "plain", fmt::format("warps={} team={} unit={}", kE4m3Threads / kWarpSize, team, unit)},
             k.finish({min(ceil_div(count, teams), kMostE4m3Blocks), 1, 1}));
}

}  // namespace

Emitted emit_e4m3(const QuantizeProblem& quantize, const Job& job) {
  ModuleBuilder module{fmt::format("{}: {}, {}", job.interface.name, to_string(quantize), scales_text(quantize)),
                       job.target()};
  const auto unit = static_cast<int>(std::gcd(stretch_columns(quantize), kRunColumns));
  if (!quantize.k.ranged) {
    add_variant(module, quantize, job, static_cast<int>(std::gcd(unit, quantize.k.max)), 1);
    return module.finish();
  }
  if (unit > 1) add_variant(module, quantize, job, unit, at_most(expression("k", quantize.k) % unit, 0));
  add_variant(module, quantize, job, 1, 1);
  return module.finish();
}

}  // namespace ptxgen::emitters
