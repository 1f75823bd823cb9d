#include "emitters/formats/decoders.hpp"

#include <stdexcept>

namespace ptxgen::emitters {

std::unique_ptr<Decoder> make_decoder(const model::WeightFormat& format) {
  using enum model::WeightKind;
  // clang-format off
  switch (format.kind) {
    case BlockFp8: case Fp8:                     return make_fp8(format);
    case Fp4Planar: case Nvfp4Planar:            return make_fp4(format);
    case Int4Planar: case Gptq:                  return make_int4(format);
    case Int8Planar:                             return make_int8(format);
    case Awq:                                    return make_awq(format);
    case BF16: case F16:                         return make_floats(format);
    case F32:                                    return make_f32(format);
    case Q4_0:                                   return make_nibble_blocks(format, {});
    case Q4_1:                                   return make_nibble_blocks(format, {.minimum = true});
    case Q5_0:                                   return make_nibble_blocks(format, {.fifth_bits = true});
    case Q5_1:                                   return make_nibble_blocks(format, {.minimum = true, .fifth_bits = true});
    case Q2_K:                                   return make_q2_k(format);
    case Q3_K:                                   return make_q3_k(format);
    case Q4_K:                                   return make_q4_k(format);
    case Q5_K:                                   return make_q5_k(format);
    case Q6_K:                                   return make_q6_k(format);
    case Q8_0:                                   return make_q8_0(format);
    case Q1_0:                                   return make_q1_0(format);
    case Q2_0:                                   return make_q2_0(format);
    case TQ1_0:                                  return make_tq1_0(format);
    case TQ2_0:                                  return make_tq2_0(format);
    case IQ4_NL:                                 return make_iq4_nl(format);
    case IQ4_XS:                                 return make_iq4_xs(format);
    case Mxfp4:                                  return make_mxfp4(format);
    case Nvfp4:                                  return make_nvfp4(format);
    case IQ3_S:                                  return make_iq3_s(format);
    case IQ3_XXS:                                return make_iq3_xxs(format);
    case IQ2_S:                                  return make_iq2_s(format);
    case IQ2_XS:                                 return make_iq2_xs(format);
    case IQ2_XXS:                                return make_iq2_xxs(format);
    case IQ1_S:                                  return make_iq1_s(format);
    case IQ1_M:                                  return make_iq1_m(format);
  }
  // clang-format on
  throw std::logic_error("a weight format has no decoder");
}

}  // namespace ptxgen::emitters
