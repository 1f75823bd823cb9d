// The arithmetic of the skinny skeleton: one warp multiplies 16 rows of weights by x, over one step.
//
// Decoded bf16 codes are near 2^-120 times their value, so x is raised by 2^120, or by as much as its largest value in
// that step allows. Scales are applied to the f32 sums of each group, never to the weights.
#pragma once

#include <vector>

#include "emitters/matmul/operands.hpp"
#include "emitters/matmul/skinny_schedule.hpp"
#include "ir/tile/mma.hpp"

namespace ptxgen::emitters {

/// One step of x as the B operand of one column of MMAs.
struct XFragments {
  std::vector<std::array<Pairs, kStepGroups>> parts;
  /// Each group's sum, by which a format's minima are multiplied: groups 0 to 7 as high bf16s, then as low ones.
  tile::FragmentB group_sums;
  /// For this lane's two columns of the accumulator, the factor by which x fell short of being raised in full.
  std::array<dsl::F32, 2> shortfall{1.0F, 1.0F};
};

/// The sums of one row of x with the lane's two rows of weights. `owned` is false in lanes that repeat another's.
struct RowSums {
  dsl::U32 x_row;
  std::array<dsl::F32, 2> values;
  dsl::Pred owned;
};

class StepProduct {
 public:
  StepProduct(const LinearProblem& problem, const LinearOperands& operands, int x_rows, const dsl::U32& lane);

  /// This lane's share of a step of x, as it is stored. Rows past m repeat the last, and columns past k are zeros.
  dsl::Words load_x(const dsl::U32& first_row, const dsl::U32& step) const;

  std::vector<XFragments> prepare_x(const dsl::Words& stored) const;

  /// `rows` are the MMA's rows quad and quad + 8.
  std::vector<RowSums> multiply(const std::array<WeightRow, 2>& rows, const std::vector<XFragments>& x) const;

  /// Totals of those sums are results once they are multiplied by this.
  dsl::F32 unit() const;

 private:
  /// The runs that a lane loads for one column tile.
  int own_runs() const { return kStepGroups / encoding_.packed_groups; }

  XFragments prepare_tile(const std::vector<dsl::Words>& runs) const;
  dsl::U32 excess_exponent(const std::vector<dsl::Words>& runs) const;
  std::vector<Pairs> encode(const dsl::Words& run, const dsl::F32& raise) const;
  tile::FragmentB sum_groups(const std::vector<Pairs>& runs) const;

  tile::Accumulator scaled_dots(const std::array<WeightRow, 2>& rows, const XFragments& x) const;
  tile::Accumulator totals(const std::array<WeightRow, 2>& rows, const XFragments& x) const;

  const LinearProblem& problem_;
  const LinearOperands& operands_;
  std::unique_ptr<Decoder> decoder_;
  XEncoding encoding_;
  tile::MmaAtom mma_;
  tile::MmaLane lane_;
};

}  // namespace ptxgen::emitters
