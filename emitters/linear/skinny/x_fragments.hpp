// One step of x, from memory to the B operand of the skinny skeleton's MMAs.
//
// Decoded bf16 codes are near 2^-120 times their value, so x is raised by 2^120, or by as much as its largest value in
// that step allows. f16 codes are not so small that a product could underflow, float weights are whole, and Q8_1 is
// multiplied as integers.
#pragma once

#include <vector>

#include "emitters/linear/batch.hpp"
#include "emitters/linear/skinny/schedule.hpp"
#include "ptxgen/tile/mma.hpp"

namespace ptxgen::emitters {

/// What one column of MMAs needs. "Side" counts a lane's two columns of the accumulator.
struct XFragments {
  /// By pass and segment, in the decoder's order.
  std::vector<std::array<dsl::Words, kStepSegments>> passes;
  /// For a format's minima, the sums of segments `column(0)` and `column(1)`, as three pairs of bf16s that add up to
  /// them. There is one such for each half of a segment, if those have scales.
  std::vector<std::array<dsl::U32, 3>> segment_sums;
  /// By side, the factor by which x fell short of being raised in full.
  std::array<dsl::F32, 2> shortfall{1.0F, 1.0F};
  /// For Q8_1, the d of each accumulator's columns, by accumulator and side.
  std::vector<std::array<dsl::F32, 2>> d;
};

class XLoader {
 public:
  XLoader(const LinearProblem& problem, const LinearOperands& operands, int x_rows, const dsl::U32& lane);

  /// Where each token of a batch has its row.
  using Rows = std::function<dsl::Ptr(const dsl::U32& token)>;
  /// This lane's share of a step, as it is stored. Columns past k are zeros.
  dsl::Words load(const Rows& rows, const dsl::U32& step) const;

  /// One for each column of MMAs.
  std::vector<XFragments> prepare(const dsl::Words& stored) const;

 private:
  using Runs = std::vector<dsl::Words>;

  /// A lane holds one run for each accumulator: that of this segment.
  int own_runs() const { return kStepSegments / encoding_.packed_segments; }
  dsl::U32 own_segment(int own) const {
    return own * encoding_.packed_segments + lane_.quad % encoding_.packed_segments;
  }

  int summed_halves() const { return traits_.scale_per_half() ? 2 : 1; }
  dsl::Words widened(const dsl::Words& run) const;
  XFragments prepare_floats(const Runs& runs) const;
  XFragments prepare_q8_1(const Runs& runs, const dsl::U32& d_pair) const;

  dsl::U32 excess_exponent(const Runs& runs) const;
  std::vector<dsl::Words> encode(const dsl::Words& run, const dsl::F32& raise) const;

  /// Every segment's fragment: the lane's own run, or zeros.
  std::array<dsl::Words, kStepSegments> spread(const Runs& own) const;

  /// Of the sums of the quad's own segments, that of segment `lane_.column(side)`, or 0 if it is not among them.
  dsl::F32 pick_sum(const std::vector<dsl::Value>& sums, int side) const;

  const LinearProblem& problem_;
  const LinearOperands& operands_;
  DecoderTraits traits_;
  XEncoding encoding_;
  tile::MmaLane lane_;
};

}  // namespace ptxgen::emitters
