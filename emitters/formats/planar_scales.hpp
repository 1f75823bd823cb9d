// For the decoders of formats whose scales are a plane of their own.
#pragma once

#include "emitters/formats/decoder.hpp"

namespace ptxgen::emitters {

dsl::F32 load_scale(model::Element element, const dsl::Ptr& from);

Scaling planar_scaling(const model::ScalePlane& plane, const WeightRow& row, const dsl::U32& column);

/// A UE8M0 scale in both halves of a pair of bf16s.
dsl::Value ue8m0_pair(const dsl::Ptr& from);

/// For whole weights: a segment's codes, as pairs of bf16s, times their scales.
dsl::Words scale_pairs(dsl::Words codes, const model::ScalePlane& plane, const WeightRow& row, int segment,
                       const dsl::U32& member);

}  // namespace ptxgen::emitters
