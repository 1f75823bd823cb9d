#include "generator/check/codec.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <stdexcept>

#include "generator/bytes.hpp"
#include "runtime/model/weight_format.hpp"

namespace ptxgen::generator {
namespace {

using model::Element;
using model::WeightKind;

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

/// Exact, and many times faster than std::ldexp, which matters at a call per weight.
double power_of_two(int exponent) { return std::bit_cast<double>(static_cast<std::uint64_t>(exponent + 1023) << 52); }

/// Reads sign, exponent and mantissa with no exponent set aside for infinities.
double decode_finite(FloatFormat format, std::uint32_t bits) {
  const std::uint32_t one = 1U << format.mantissa_bits;
  const int exponent = static_cast<int>(bits / one % (1U << format.exponent_bits));
  const std::uint32_t significand = bits % one + (exponent == 0 ? 0 : one);
  const double sign = 1.0 - 2.0 * (bits >> (format.mantissa_bits + format.exponent_bits));
  return sign * significand * power_of_two(std::max(exponent, 1) - format.bias() - format.mantissa_bits);
}

/// Codes count steps upward from zero, so a carry out of the mantissa lands in the exponent, as it should.
long long encode_magnitude(FloatFormat format, double value) {
  const int lowest = 1 - format.bias();
  const int exponent = value == 0 ? lowest : std::max(std::ilogb(value), lowest);
  const auto steps = std::llrint(std::abs(value) * power_of_two(format.mantissa_bits - exponent));
  return (static_cast<long long>(exponent - lowest) << format.mantissa_bits) + steps;
}

double decode_f16(const std::uint8_t* at) {
  const auto bits = load<std::uint16_t>(at);
  const double value = decode_finite({5, 10}, bits);
  if ((bits & 0x7C00) != 0x7C00) return value;
  return (bits & 0x3FF) != 0 ? kNaN : std::copysign(std::numeric_limits<double>::infinity(), value);
}

int nibble(int byte, std::int64_t which) { return which == 0 ? byte % 16 : byte / 16; }
int bit(const std::uint8_t* bytes, std::int64_t index) { return bytes[index / 8] >> (index % 8) & 1; }

/// A block is d, dmin, twelve bytes of 6-bit scales and minima for eight sub-blocks of 32, any fifth bits, then the
/// nibbles.
double decode_sub_blocks(const std::uint8_t* block, std::int64_t index, bool five_bits) {
  const std::uint8_t* packed = block + 4;
  const std::uint8_t* fifths = block + 16;
  const std::uint8_t* nibbles = five_bits ? fifths + 32 : fifths;
  const std::int64_t sub = index / 32;
  const int scale = sub < 4 ? packed[sub] % 64 : packed[sub + 4] % 16 + packed[sub - 4] / 64 * 16;
  const int minimum = sub < 4 ? packed[sub + 4] % 64 : packed[sub + 4] / 16 + packed[sub] / 64 * 16;
  const int fifth = five_bits ? bit(fifths + index % 32, sub) : 0;
  const int code = nibble(nibbles[sub / 2 * 32 + index % 32], sub % 2) + 16 * fifth;
  return decode_f16(block) * scale * code - decode_f16(block + 2) * minimum;
}

/// A block is 128 bytes of low nibbles, 64 of high pairs of bits, a signed scale for each 16 weights, then d.
double decode_q6_k(const std::uint8_t* block, std::int64_t index) {
  const std::int64_t half = index / 128, quarter = index % 128 / 32, lane = index % 32;
  const int low = nibble(block[64 * half + 32 * (quarter % 2) + lane], quarter / 2);
  const int high = block[128 + 32 * half + lane] >> (2 * quarter) & 3;
  return decode_f16(block + 208) * load<std::int8_t>(block + 192 + index / 16) * (low + 16 * high - 32);
}

/// In blocks of 32, the low nibbles are the first 16 codes. Any fifth bits lie in order before the nibbles.
int four_bit_code(const std::uint8_t* nibbles, std::int64_t index) { return nibble(nibbles[index % 16], index / 16); }
int five_bit_code(const std::uint8_t* fifths, std::int64_t index) {
  return four_bit_code(fifths + 4, index) + 16 * bit(fifths, index);
}

double decode_gguf(WeightKind kind, const std::uint8_t* run, std::int64_t index) {
  const auto block_of = [&](int bytes) { return run + index / 32 * bytes; };
  const std::int64_t i = index % 32;
  switch (kind) {
    case WeightKind::Q4_K:
      return decode_sub_blocks(run + index / 256 * 144, index % 256, false);
    case WeightKind::Q5_K:
      return decode_sub_blocks(run + index / 256 * 176, index % 256, true);
    case WeightKind::Q6_K:
      return decode_q6_k(run + index / 256 * 210, index % 256);
    case WeightKind::Q4_0: {
      const std::uint8_t* block = block_of(18);
      return decode_f16(block) * (four_bit_code(block + 2, i) - 8);
    }
    case WeightKind::Q4_1: {
      const std::uint8_t* block = block_of(20);
      return decode_f16(block) * four_bit_code(block + 4, i) + decode_f16(block + 2);
    }
    case WeightKind::Q5_0: {
      const std::uint8_t* block = block_of(22);
      return decode_f16(block) * (five_bit_code(block + 2, i) - 16);
    }
    case WeightKind::Q5_1: {
      const std::uint8_t* block = block_of(24);
      return decode_f16(block) * five_bit_code(block + 4, i) + decode_f16(block + 2);
    }
    case WeightKind::Q8_0: {
      const std::uint8_t* block = block_of(34);
      return decode_f16(block) * load<std::int8_t>(block + 2 + i);
    }
    default:
      throw std::logic_error("an element type that the reference cannot decode");
  }
}

double decode_q8_1(Q8Fields fields, const std::uint8_t* block, std::int64_t index) {
  return decode_f16(block + fields.d) * load<std::int8_t>(block + fields.codes + index);
}

}  // namespace

double decode(Element element, const std::uint8_t* run, std::int64_t index) {
  switch (element) {
    case Element::F32:
      return load<float>(run + 4 * index);
    case Element::F16:
      return decode_f16(run + 2 * index);
    case Element::BF16:
      return std::bit_cast<float>(std::uint32_t{load<std::uint16_t>(run + 2 * index)} << 16);
    case Element::E4M3:
      return run[index] % 128 == 127 ? kNaN : decode_finite(kE4M3Format, run[index]);
    case Element::E2M1:
      return decode_finite({2, 1}, index % 2 == 0 ? run[index / 2] % 16 : run[index / 2] / 16);
    case Element::UE8M0:
      return run[index] == 255 ? kNaN : power_of_two(run[index] - 127);
    case Element::Q8_1:
    case Element::Q8_1Tail:
      return decode_q8_1(q8_fields(element), run + index / 32 * 36, index % 32);
    case Element::F64:
      return load<double>(run + 8 * index);
    default:
      return decode_gguf(format_of_block(element).value(), run, index);
  }
}

std::vector<double> decode_run(Element element, const std::uint8_t* run, std::int64_t count) {
  std::vector<double> values(count);
  for (std::int64_t i = 0; i < count; ++i) values[i] = decode(element, run, i);
  return values;
}

void encode(Element element, std::uint8_t* run, std::int64_t index, double value) {
  if (element == Element::F32) return store(run + 4 * index, static_cast<float>(value));
  if (element == Element::F64) return store(run + 8 * index, value);
  if (element == Element::E4M3) {
    run[index] = std::min(encode_magnitude(kE4M3Format, value), 0x7ELL) | (std::signbit(value) ? 0x80 : 0);
    return;
  }
  const FloatFormat format = float_format(element);
  const long long infinity = ((1LL << format.exponent_bits) - 1) << format.mantissa_bits;
  const long long not_finite = std::isnan(value) ? infinity | 1LL << (format.mantissa_bits - 1) : infinity;
  const long long magnitude = std::isfinite(value) ? std::min(infinity, encode_magnitude(format, value)) : not_finite;
  store(run + 2 * index, static_cast<std::uint16_t>(magnitude | (std::signbit(value) ? 0x8000 : 0)));
}

double FloatFormat::unit_roundoff() const { return power_of_two(-mantissa_bits - 1); }
double FloatFormat::smallest_step() const { return std::ldexp(1.0, 1 - bias() - mantissa_bits); }
double FloatFormat::largest() const { return (2 - power_of_two(-mantissa_bits)) * power_of_two(bias()); }

bool is_float(Element element) {
  return element == Element::F16 || element == Element::BF16 || element == Element::F32 || element == Element::F64;
}

FloatFormat float_format(Element element) {
  if (element == Element::F64) return {11, 52};
  if (element == Element::F32) return {8, 23};
  if (element == Element::F16) return {5, 10};
  if (element == Element::BF16) return {8, 7};
  throw std::logic_error("not a float type");
}

Q8Fields q8_fields(Element element) {
  return element == Element::Q8_1 ? Q8Fields{.d = 0, .sum = 2, .codes = 4} : Q8Fields{.d = 32, .sum = 34, .codes = 0};
}

}  // namespace ptxgen::generator
