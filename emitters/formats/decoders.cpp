#include "emitters/formats/decoders.hpp"

#include <stdexcept>

namespace ptxgen::emitters {

std::unique_ptr<Decoder> make_decoder(const model::WeightFormat& format) {
  using enum model::WeightKind;
  // clang-format off
  switch (format.kind) {
    case BlockFp8: case Fp8:         return make_fp8(format);
    case Fp4Planar:                  return make_fp4(format);
    case BF16: case F16:             return make_floats(format);
    case Q4_K:                       return make_q4_k(format);
    case Q5_K:                       return make_q5_k(format);
    case Q6_K:                       return make_q6_k(format);
    case Q4_0: case Q4_1:
    case Q5_0: case Q5_1:            return make_nibble_blocks(format);
    case Q8_0:                       return make_q8_0(format);
  }
  // clang-format on
  throw std::logic_error("a weight format has no decoder");
}

}  // namespace ptxgen::emitters
