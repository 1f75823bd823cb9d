#include "generator/check/codec.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <stdexcept>

#include "generator/bytes.hpp"
#include "generator/check/gguf_blocks.hpp"
#include "runtime/model/weight_format.hpp"

namespace ptxgen::generator {
namespace {

using model::Element;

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
    case Element::I8:
      return load<std::int8_t>(run + index);
    case Element::U4:
      return run[index / 2] >> index % 2 * 4 & 15;
    case Element::F64:
      return load<double>(run + 8 * index);
    default:
      return decode_in_block(format_of_block(element).value(),
                             run + index / info(element).block_values * info(element).block_bytes,
                             static_cast<int>(index % info(element).block_values));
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
