// For the decoders of formats whose scales are a plane of their own.
#pragma once

#include "emitters/formats/decoder.hpp"

namespace ptxgen::emitters {

dsl::F32 load_scale(model::Element element, const dsl::Ptr& from);

Scaling planar_scaling(const model::ScalePlane& plane, const WeightRow& row, const dsl::U32& column);

Scales scales_of(const model::ScalePlane& plane);

}  // namespace ptxgen::emitters
