// The decoders, for `make_decoder` to choose from.
#pragma once

#include "emitters/formats/decoder.hpp"

namespace ptxgen::emitters {

using MakeDecoder = std::unique_ptr<Decoder>(const model::WeightFormat& format);

MakeDecoder make_fp8, make_fp4, make_floats, make_f32;
MakeDecoder make_int8, make_int4, make_awq;
MakeDecoder make_q2_k, make_q3_k, make_q4_k, make_q5_k, make_q6_k;
/// What a block of 32 has besides its scale and its nibbles.
struct NibbleFields {
  bool minimum = false;
  bool fifth_bits = false;
};
std::unique_ptr<Decoder> make_nibble_blocks(const model::WeightFormat& format, const NibbleFields& fields);
MakeDecoder make_q8_0, make_q1_0, make_q2_0, make_tq1_0, make_tq2_0;
MakeDecoder make_iq4_nl, make_iq4_xs, make_mxfp4, make_nvfp4;
MakeDecoder make_iq3_s, make_iq3_xxs, make_iq2_s, make_iq2_xs, make_iq2_xxs, make_iq1_s, make_iq1_m;

}  // namespace ptxgen::emitters
