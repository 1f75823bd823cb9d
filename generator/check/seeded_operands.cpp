// Random operands for a linear or a quantize. An einsum's are in einsum_operands.cpp.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <span>

#include "emitters/emit.hpp"
#include "generator/check/codec.hpp"
#include "generator/check/einsum_operands.hpp"
#include "generator/check/operands.hpp"
#include "generator/check/random.hpp"
#include "generator/parallel.hpp"

namespace ptxgen::generator {
namespace {

using emitters::EinsumProblem;
using emitters::LinearProblem;
using model::Element;

constexpr std::uint64_t kEachByte = 0x0101010101010101;
constexpr std::uint64_t kEachHalf = 0x0001000100010001;

/// Fills eight bytes at a time, each word passing through `adjust`. The number of threads does not show.
template <class Adjust>
void fill_words(std::span<std::uint8_t> bytes, Random& random, Adjust adjust) {
  constexpr std::size_t kChunk = 4 << 20;
  const Random first{random.bits()};
  for_each_index(bytes.size() / kChunk + 1, usable_cores(), [&](std::size_t index) {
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

/// An f16 of a GGUF block, and the bits that it keeps and gains to be of either sign and much as in real files.
struct Factor {
  int offset;
  std::uint16_t kept;
  std::uint16_t gained = 0;
};

std::vector<Factor> factors_of(Element element) {
  constexpr std::uint16_t kBelowMinus11 = 0x8FFF, kBelowMinus7 = 0x9FFF;  // Powers of two. Both have subnormals.
  constexpr std::uint16_t kTimes16 = 0x1000, kTimes256 = 0x2000;
  switch (element) {
    case Element::Q4_K:
    case Element::Q5_K:
      return {{0, kBelowMinus11}, {2, kBelowMinus11, kTimes16}};
    case Element::Q6_K:
      return {{208, kBelowMinus11}};
    case Element::Q4_0:
    case Element::Q5_0:
      return {{0, kBelowMinus7}};
    case Element::Q5_1:
      return {{0, kBelowMinus7}, {2, kBelowMinus11, kTimes256}};
    case Element::Q8_0:
      return {{0, kBelowMinus11}};
    default:
      return {};
  }
}

Bytes random_codes(const Matrix& w, Random& random) {
  Bytes bytes(w.bytes());
  if (w.element == Element::E4M3) {
    fill_words(bytes, random, [](std::uint64_t word) { return without_reserved_e4m3(word); });
  } else if (w.element == Element::BF16) {
    // 2^-11 to 2^-3.
    fill_words(bytes, random, [](std::uint64_t word) { return (word & 0x83FF * kEachHalf) + 0x3A00 * kEachHalf; });
  } else if (w.element == Element::F16) {
    // Subnormal to 2^-3.
    fill_words(bytes, random, [](std::uint64_t word) { return word & 0xAFFF * kEachHalf; });
  } else {
    fill_words(bytes, random, [](std::uint64_t word) { return word; });
  }
  const std::size_t block_bytes = info(w.element).block_bytes;
  for (const auto [offset, kept, gained] : factors_of(w.element)) {
    for (std::size_t at = offset; at < bytes.size(); at += block_bytes) {
      store<std::uint16_t>(&bytes[at], (load<std::uint16_t>(&bytes[at]) & kept) | gained);
    }
  }
  return bytes;
}

Bytes random_scales(const Matrix& scales, Random& random) {
  Bytes bytes(scales.bytes());
  if (scales.element == Element::UE8M0) {
    // 2^-15 to 2^-8.
    fill_words(bytes, random, [](std::uint64_t word) { return (word & 7 * kEachByte) + 112 * kEachByte; });
  } else {
    for (std::int64_t i = 0; i < scales.rows * scales.columns; ++i) {
      encode(scales.element, bytes.data(), i, random.uniform(1e-4, 1e-2));
    }
  }
  return bytes;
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
  for_each_index(tasks, usable_cores(), [&](std::size_t task) {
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

/// One expert gets a quarter of the slots, even several of one row, and an eighth name none. So that a few slots try
/// both cases, the first always names an expert, and the third never.
Bytes random_ids(const Matrix& ids, std::int64_t experts, Random& random) {
  using Limits = std::numeric_limits<std::int32_t>;
  const std::array<std::int64_t, 4> outside{-1, experts, Limits::min(), Limits::max()};
  const std::int64_t favourite = random.below(experts);
  Bytes bytes(ids.bytes());
  for (std::int64_t i = 0, strays = 0; i < ids.rows * ids.columns; ++i) {
    const std::int64_t kind = random.below(8);
    std::int64_t id = kind < 2 ? favourite : random.below(experts);
    if (i == 2 || (i > 2 && kind == 7)) id = outside[strays++ % outside.size()];
    store(&bytes[4 * i], static_cast<std::int32_t>(id));
  }
  return bytes;
}

}  // namespace

Operands seeded_operands(const emitters::Problem& problem, const Sizes& sizes, std::uint64_t seed, Operands given) {
  if (const auto* einsum = std::get_if<EinsumProblem>(&problem.operation)) {
    return seeded_inputs(*einsum, with_defaults(*einsum, sizes), seed);
  }
  const Layouts layouts = layouts_at(problem, sizes);
  const Matrix& x = layouts.at("x");
  const Element output = layouts.at("y").element;
  // In such rows a bias would drown or be drowned, and a gate would be flat.
  const bool beyond_f16 = x.element != Element::F16 && !layouts.contains("bias") && !layouts.contains("w_gate") &&
                          (output == Element::F32 || output == Element::BF16 || output == Element::E4M3);

  Random random{seed};
  Operands operands = std::move(given);
  const auto seed_weights = [&](const std::string& name, auto make) {
    if (layouts.contains(name) && !operands.contains(name)) operands[name] = make(layouts.at(name), random);
  };
  for (const std::string suffix : {"", "_gate"}) {
    seed_weights("w" + suffix, random_codes);
    seed_weights("scales" + suffix, random_scales);
  }
  seed_weights("bias", random_bias);
  operands["x"] = random_activations(x, beyond_f16, random);
  if (layouts.contains("x_scales")) operands["x_scales"] = random_x_scales(layouts.at("x_scales"), beyond_f16, random);
  if (layouts.contains("ids")) {
    operands["ids"] = random_ids(layouts.at("ids"), std::get<LinearProblem>(problem.operation).matrices(), random);
  }
  for (const std::string& name : emitters::describe(problem).scalars) {
    operands[name] = random_scales({.element = Element::F32, .rows = 1, .columns = 1}, random);
  }
  return operands;
}

}  // namespace ptxgen::generator
