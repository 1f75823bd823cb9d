// The decoders, for `make_decoder` to choose from. Each is in the file that its name suggests.
#pragma once

#include "emitters/formats/decoder.hpp"

namespace ptxgen::emitters {

using MakeDecoder = std::unique_ptr<Decoder>(const model::WeightFormat& format);

MakeDecoder make_fp8, make_fp4, make_floats;
MakeDecoder make_q4_k, make_q5_k, make_q6_k, make_nibble_blocks, make_q8_0;

}  // namespace ptxgen::emitters
