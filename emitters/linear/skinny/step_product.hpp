// The arithmetic of the skinny skeleton: one warp multiplies 16 rows of weights by x, over one step. Scales are applied
// to the f32 sums of each segment, never to the weights.
#pragma once

#include "emitters/linear/skinny/x_fragments.hpp"

namespace ptxgen::emitters {

/// The sums of one row of x with the lane's two rows of weights. `owned` is false in lanes that repeat another's.
struct RowSums {
  dsl::U32 x_row;
  std::array<dsl::F32, 2> values;
  dsl::Pred owned;
  dsl::F32 factor = 1.0F;  ///< A power of two that the values still lack.
};

class StepProduct {
 public:
  /// The MMA's rows quad and quad + 8.
  using Rows = std::array<WeightRow, 2>;

  StepProduct(dsl::Kernel& k, const LinearProblem& problem, int x_rows);

  /// Works out what is the same for all rows, as far as registers can hold it.
  void prepare(const std::vector<XFragments>& x) const;

  std::vector<RowSums> multiply(const Rows& rows, const std::vector<XFragments>& x) const;

  /// Totals of those sums are results once they are multiplied by this.
  dsl::F32 unit() const;

 private:
  /// Past k, these two give the codes and scaling of some finite weight, which the zeros of x then cancel.
  dsl::Words codes(const WeightRow& row, int segment) const;
  Scaling scaling(const WeightRow& row, const dsl::U32& segment, int half = 0) const;

  /// Codes less their zero, times x, over segments `first` to `end` - 1: apart for their halves if those have scales.
  using Dots = std::vector<tile::FragmentC>;
  Dots float_dots(const Rows& rows, const XFragments& x, int first, int end) const;
  Dots integer_dots(const Rows& rows, const XFragments& x, int first, int end) const;

  /// What `float_dots` start from.
  Dots zero_dots(const XFragments& x, int first, int end) const;
  bool subtracts_zero() const;

  /// The rows' minima times the sums of x's segments.
  tile::FragmentC offsets(const Rows& rows, const XFragments& x) const;

  /// Of one element of the accumulator that begins with segment `first`.
  dsl::F32 scale_of(const Rows& rows, int first, int element, int half = 0) const;

  /// Segments share an accumulator as long as each of its columns keeps its scale.
  int end_of_accumulator(const Rows& rows, int first) const;

  /// Weights times x over the whole step, in the accumulator's layout, for each column of MMAs.
  std::vector<tile::FragmentC> totals(const Rows& rows, const std::vector<XFragments>& x) const;

  dsl::Kernel& kernel_;
  std::int64_t k_;
  bool scales_among_codes_;
  std::unique_ptr<Decoder> decoder_;
  DecoderTraits traits_;
  XEncoding encoding_;
  tile::MmaAtom mma_;
  tile::MmaLane lane_;
};

}  // namespace ptxgen::emitters
