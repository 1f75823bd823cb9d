#include "generator/check/random_values.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <span>

#include "generator/check/codec.hpp"
#include "generator/check/row_formulas.hpp"
#include "runtime/parallel.hpp"

namespace ptxgen::generator {
namespace {

using model::Element;

constexpr std::uint64_t kEachByte = 0x0101010101010101;
constexpr std::uint64_t kEachHalf = 0x0001000100010001;

/// Fills eight bytes at a time, each word passing through `adjust`. The number of threads does not show.
template <class Adjust>
void fill_words(std::span<std::uint8_t> bytes, Random& random, Adjust adjust) {
  constexpr std::size_t kChunk = 4 << 20;
  const Random first{random.bits()};
  runtime::for_each_index(bytes.size() / kChunk + 1, runtime::usable_cores(), [&](std::size_t index) {
    const auto chunk = bytes.subspan(index * kChunk, std::min(kChunk, bytes.size() - index * kChunk));
    Random own = first.skipped(index * kChunk / 8);
    std::size_t at = 0;
    for (; at + 8 <= chunk.size(); at += 8) store(&chunk[at], adjust(own.bits()));
    for (std::uint64_t tail = adjust(own.bits()); at < chunk.size(); ++at, tail >>= 8) chunk[at] = tail & 0xFF;
  });
}

/// Turns 0x7F and 0xFF into 0x7E and 0xFE: adding one carries into bit 7 only from seven ones.
std::uint64_t without_reserved_e4m3(std::uint64_t word) {
  return word ^ (((word & 0x7F * kEachByte) + kEachByte) >> 7 & kEachByte);
}

void store_factor(const model::Factor& factor, std::uint8_t* block, double value) {
  std::array<std::uint8_t, 2> bits{};
  encode(Element::F16, bits.data(), 0, value);
  factor.write(block, load<std::uint16_t>(bits.data()));
}

/// The largest weight that a few random blocks have if this factor is 1 and the others are 0.
double reach_of(const model::WeightInfo& format, const model::Factor& factor, Random& random) {
  Bytes block(format.block.block_bytes);
  double largest = 0;
  for (int sample = 0; sample < 16; ++sample) {
    for (std::uint8_t& byte : block) byte = random.bits() & 0xFF;
    for (const model::Factor& each : format.factors) store_factor(each, block.data(), &each == &factor ? 1 : 0);
    largest = std::max(largest, largest_magnitude(decode_run(format.codes, block.data(), format.block.block_values)));
  }
  return largest;
}

/// Each factor has either sign, and gives weights of up to 1/4, as in real files.
void seed_factors(const model::WeightInfo& format, Bytes& blocks, Random& random) {
  for (const model::Factor& factor : format.factors) {
    if (factor.element != Element::F16) {
      for (std::size_t at = factor.offset; at < blocks.size(); at += format.block.block_bytes)
        blocks[at] = factor.element == Element::UE8M0 ? 115 + blocks[at] % 8 : blocks[at] % 0x18;
      continue;
    }
    const double most = 0.25 / reach_of(format, factor, random);
    for (std::size_t at = 0; at < blocks.size(); at += format.block.block_bytes)
      store_factor(factor, &blocks[at], random.uniform(-most, most) / (1 << blocks[at + factor.offset] % 4));
  }
}

void fill_q8_row(const Matrix& x, std::uint8_t* row, Random& random) {
  const Q8Fields fields = q8_fields(x.element);
  for (std::uint8_t* block = row; block < row + x.row_bytes(); block += info(x.element).block_bytes) {
    encode(Element::F16, block + fields.d, 0, random.uniform(0.25, 4) / 127);
    for (int i = 0; i < 32; ++i) store(block + fields.codes + i, static_cast<std::int8_t>(random.below(255) - 127));
  }
}

/// Runs of 32 differ in size, so that a kernel which pairs a run with the wrong scale is far off.
void fill_float_row(const Matrix& x, std::uint8_t* row, double magnitude, Random& random) {
  double bound = 0;
  for (std::int64_t i = 0; i < x.columns; ++i) {
    if (i % 32 == 0) bound = magnitude * random.uniform(0.25, 4);
    encode(x.element, row, i, random.uniform(-bound, bound));
  }
}

/// Large matrices are filled by several threads. Each row has a seed of its own, so their number does not show.
template <class FillRow>
Bytes random_rows(const Matrix& matrix, Random& random, FillRow fill_row) {
  constexpr std::int64_t kBytesPerTask = 1 << 20;
  Bytes bytes(matrix.bytes(), kPoison);
  const std::uint64_t seed = random.bits();
  const std::int64_t tasks = matrix.bytes() / kBytesPerTask + 1;
  runtime::for_each_index(tasks, runtime::usable_cores(), [&](std::size_t task) {
    for (auto row = static_cast<std::int64_t>(task); row < matrix.rows; row += tasks) {
      Random own{Random{seed + row}.bits()};
      fill_row(bytes.data() + matrix.row_offset(row), own);
    }
  });
  return bytes;
}

/// With `beyond_f16`, some rows are far too large or too small to survive a pass through f16.
double row_magnitude(bool beyond_f16, Random& random) {
  return beyond_f16 ? std::ldexp(1.0, static_cast<int>(30 * (random.below(3) - 1))) : 1;
}

}  // namespace

Bytes random_codes(const Matrix& w, Random& random) {
  Bytes bytes(w.bytes());
  if (w.element == Element::E4M3) {
    fill_words(bytes, random, [](std::uint64_t word) { return without_reserved_e4m3(word); });
  } else if (w.element == Element::BF16) {
    // 2^-11 to 2^-3.
    fill_words(bytes, random, [](std::uint64_t word) { return (word & 0x83FF * kEachHalf) + 0x3A00 * kEachHalf; });
  } else if (w.element == Element::F32) {
    fill_words(bytes, random,
               [](std::uint64_t word) { return (word & 0x83FF'FFFF'83FF'FFFF) + 0x3A00'0000'3A00'0000; });
  } else if (w.element == Element::F16) {
    // Subnormal to 2^-3.
    fill_words(bytes, random, [](std::uint64_t word) { return word & 0xAFFF * kEachHalf; });
  } else {
    fill_words(bytes, random, [](std::uint64_t word) { return word; });
  }
  if (const auto kind = format_of_block(w.element)) seed_factors(info(*kind), bytes, random);
  return bytes;
}

Bytes random_scales(const Matrix& scales, Random& random) {
  Bytes bytes(scales.bytes());
  if (scales.element == Element::UE8M0) {
    // 2^-15 to 2^-8.
    fill_words(bytes, random, [](std::uint64_t word) { return (word & 7 * kEachByte) + 112 * kEachByte; });
  } else if (scales.element == Element::E4M3) {
    fill_words(bytes, random, [](std::uint64_t word) { return word & 0x5F * kEachByte; });
  } else {
    for (std::int64_t i = 0; i < scales.rows * scales.columns; ++i) {
      encode(scales.element, bytes.data(), i, random.uniform(1e-4, 1e-2));
    }
  }
  return bytes;
}

Bytes random_activations(const Matrix& x, bool beyond_f16, Random& shared) {
  return random_rows(x, shared, [&](std::uint8_t* row, Random& random) {
    if (info(x.element).block_values > 1) return fill_q8_row(x, row, random);
    fill_float_row(x, row, x.element == Element::E4M3 ? kLargestE4M3 / 4 : row_magnitude(beyond_f16, random), random);
  });
}

Bytes random_x_scales(const Matrix& scales, bool beyond_f16, Random& shared) {
  return random_rows(scales, shared, [&](std::uint8_t* row, Random& random) {
    const double unit = row_magnitude(beyond_f16, random) / kLargestE4M3;
    for (std::int64_t i = 0; i < scales.columns; ++i) encode(Element::F32, row, i, unit * random.uniform(0.25, 4));
  });
}

Bytes random_bias(const Matrix& bias, Random& shared) {
  return random_rows(bias, shared, [&](std::uint8_t* row, Random& random) { fill_float_row(bias, row, 0.25, random); });
}

}  // namespace ptxgen::generator
