// How codes become the *whole weights* that an MMA takes, two at a time, in 16-bit arithmetic:
//
//     level  = code * 2^raise - zero                                  which is exact
//     weight = level * scale + (level * low part of scale + rest)     rounded once
//
// Each format and type leaves out what it can. With a minimum m, the zero is the whole number nearest to m / scale, and
// the rest is what that misses. So a weight near 0 is not the difference of two rounded numbers.
#pragma once

#include "emitters/formats/decoder.hpp"

namespace ptxgen::emitters {

struct WeightRecipe {
  struct Needs {
    PairUse use;
    int step_columns = 0;
    int row_sums = 0;        ///< That a quad has for each row of weights.
    bool bare = false;       ///< The caller applies the scales, to sums.
    bool any_range = false;  ///< No weight may lose bits for being far below the largest of its row.
  };
  WeightRecipe(const Decoder& decoder, const Needs& needs);

  /// Whether it can give F16 weights, whose range needs a guard.
  static bool takes_f16(const DecoderTraits& traits);

  PairUse use;
  int step_columns;
  /// How many columns of a step share a scale. With fewer than half a segment, each pair looks up its own.
  int group_columns;
  bool scaled;
  /// A bf16 has no room for a block's scale times a group's. So weights leave out the mantissa of the block's, and sums
  /// are kept as multiples of it.
  bool mantissas_apart = false;
  bool low_part = false;
  bool levels = false;  ///< Without them, any zero is part of the rest.
  int raise = 0;
  /// Scales are multiplied by this power of two, which keeps weights within the type's range.
  float factor = 1;
  /// Each row has its own factor, which falls if a scale would be too large.
  bool guarded = false;
  double unit;          ///< Of a level, or a code if there are none.
  double instructions;  ///< For each pair.

  bool shares_scales() const { return group_columns >= kHalfColumns; }
};

}  // namespace ptxgen::emitters
