#pragma once

#include "emitters/matmul/operands.hpp"
#include "emitters/matmul/skinny_schedule.hpp"

namespace ptxgen::emitters {

/// Both ends of the skinny skeleton's ring: what a producer copies into a stage, and where a consumer finds it.
///
/// Past n or k a stage holds zeros or other weights of the same matrix. Both are finite, and they meet zeros of x or
/// are never stored, so consumers need no bounds.
class WeightStream {
 public:
  WeightStream(const LinearProblem& problem, const SkinnyGeometry& geometry, const LinearOperands& operands)
      : problem_(problem), geometry_(geometry), operands_(operands) {}

  /// Copies producer `producer`'s rows of the stage.
  void copy(const tile::Stage& stage, const dsl::U32& producer, const dsl::U32& band, const dsl::U32& chunk) const;

  /// Row `row` of the stage's band, from its step `step` on.
  WeightRow staged_row(const dsl::Ptr& stage, const dsl::U32& band, const dsl::U32& chunk, const dsl::U32& row,
                       const dsl::U32& step) const;

 private:
  void copy_scales(const tile::Stage& stage, const dsl::Ptr& to, const dsl::U32& first_row,
                   const dsl::U32& chunk) const;

  /// The first byte in the plane that `row` needs for the chunk, and that byte's distance from the row's start.
  dsl::Value first_scale(const dsl::U32& row, const dsl::U32& chunk) const;
  dsl::U32 scales_before(const dsl::U32& chunk) const;

  const LinearProblem& problem_;
  const SkinnyGeometry& geometry_;
  const LinearOperands& operands_;
};

}  // namespace ptxgen::emitters
