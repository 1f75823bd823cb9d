// The storage formats, one value at a time and in f64. This is the reference's own reading of them: it shares nothing
// with the emitters or the simulator, so that their mistakes cannot cancel against it.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/model/element.hpp"

namespace ptxgen::generator {

/// Value `index` of a run of `element`s. A planar format's scale is not applied.
double decode(model::Element element, const std::uint8_t* run, std::int64_t index);

/// The first `count` values of a run.
std::vector<double> decode_run(model::Element element, const std::uint8_t* run, std::int64_t count);

/// Stores a value as f64, f32, f16, bf16 or E4M3, rounded to nearest even. E4M3 saturates, and takes only finite ones.
void encode(model::Element element, std::uint8_t* run, std::int64_t index, double value);

/// An IEEE-style binary format.
struct FloatFormat {
  int exponent_bits;
  int mantissa_bits;

  int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  double unit_roundoff() const;
  double smallest_step() const;
  double largest() const;
};

/// It has no infinities, so it reaches past its `largest()`.
inline constexpr FloatFormat kE4M3Format{4, 3};
inline constexpr double kLargestE4M3 = 448;

/// Whether it is f64, f32, f16 or bf16, the types that have a `float_format`.
bool is_float(model::Element element);
FloatFormat float_format(model::Element element);

/// Where the fields of a Q8_1 block lie, in bytes.
struct Q8Fields {
  int d;
  int sum;
  int codes;
};

Q8Fields q8_fields(model::Element element);

}  // namespace ptxgen::generator
