#pragma once

#include "emitters/formats/decoder.hpp"
#include "ptxgen/dsl/kernel.hpp"

namespace ptxgen::emitters {

/// The block's first `warps` warps copy a decoder's codebook, if it has one, and wait for each other.
void stage_codebook(dsl::Kernel& k, const DecoderTraits& traits, const dsl::Ptr& to, int warps);

}  // namespace ptxgen::emitters
