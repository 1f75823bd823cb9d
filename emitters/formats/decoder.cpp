#include "emitters/formats/decoder.hpp"

#include <stdexcept>

namespace ptxgen::emitters {

using namespace dsl;

std::unique_ptr<Decoder> make_decoder(const model::WeightFormat& format) {
  switch (format.kind) {
    case model::WeightKind::BlockFp8:
    case model::WeightKind::Fp8:
      return make_fp8_decoder(format.scales);
    case model::WeightKind::Fp4Planar:
      return make_fp4_decoder(*format.scales);
    case model::WeightKind::Q4_K:
      return make_q4_k_decoder();
    case model::WeightKind::Q5_K:
      return make_q5_k_decoder();
    case model::WeightKind::Q6_K:
      return make_q6_k_decoder();
    case model::WeightKind::Q4_0:
    case model::WeightKind::Q5_0:
    case model::WeightKind::Q5_1:
      return make_nibble_block_decoder(format.kind);
    case model::WeightKind::Q8_0:
      return make_q8_0_decoder();
    case model::WeightKind::BF16:
      return make_float_decoder(Type::BF16);
    case model::WeightKind::F16:
      return make_float_decoder(Type::F16);
  }
  throw std::logic_error("a weight format has no decoder");
}

U32 move_bits(const U32& word, const U32& from, const U32& to) {
  return word >> saturating_sub(from, to) << saturating_sub(to, from);
}

int integer_exponent(Type type) {
  return type == Type::U8 ? 0 : HalfFormat{type}.bias - 1 + HalfFormat{type}.mantissa_bits;
}

Words load_codes(const WeightRow& row, const Run& run, const U32& offset, int bytes) {
  return load_words(row.codes + offset, bytes, run.valid_columns * bytes / kRunColumns);
}

}  // namespace ptxgen::emitters
