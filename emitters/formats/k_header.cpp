#include "emitters/formats/k_header.hpp"

#include "ptxgen/dsl/convert.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;

/// Eight 6-bit fields as bytes. The first four are in the bytes of `word`; the others have their low four bits in
/// `nibbles` and their high two in the spare bits of `word`.
KHeader::Fields six_bit_fields(const U32& word, const U32& nibbles) {
  return {word & 0x3F3F'3F3F, select_bits(0x0F0F'0F0F, nibbles, word >> 2) & 0x3F3F'3F3F};
}

/// A byte that is read as an f16 has its value times this, and converts in a less busy unit than an integer does.
constexpr float kHalfStep = 0x1p-24F;

/// Field `index` times `kHalfStep`, and times 16 if `index` is even and `raise_even` is set.
F32 field(const KHeader::Fields& fields, const U32& index, bool raise_even) {
  constexpr int kZeroByte = 8;  // repeats a sign bit, and all are clear
  const int even_factor = raise_even ? 16 : 1;
  // One move takes a field and the next but one, which an unrolled caller asks for too.
  if (const auto known = index.constant()) {
    const U32& word = fields[*known / 4];
    const U32 pair =
        *known % 2 == 0 ? U32{(word & in_both_halves(0xFF)) * even_factor} : permute_bytes(word, 0, 0x4341);
    return half_to_float(pair, static_cast<int>(*known % 4 / 2), Type::F16);
  }
  const F32 value = half_to_float(permute_bytes(fields[0], fields[1], (kZeroByte << 4) + index), 0, Type::F16);
  return value * select(index % 2 == 0, static_cast<float>(even_factor), 1.0F);
}

}  // namespace

KHeader::KHeader(const Ptr& block) {
  const Words words = load_words(block, kBytes);
  scales = six_bit_fields(words[1], words[3]);
  minima = six_bit_fields(words[2], words[3] >> 4);
  d = half_to_float(words[0], 0, Type::F16);
  dmin = half_to_float(words[0], 1, Type::F16);
}

Scaling KHeader::scaling(const U32& segment, bool odd_codes_raised) const {
  const U32 count = permute_bytes(scales[0], scales[1], 0x8880 + segment) *
                    select(segment % 2 == 0, U32{odd_codes_raised ? 16 : 1}, 1);
  return {.scale = field(scales, segment, odd_codes_raised),
          .block_scale = d * (1 / kHalfStep / (odd_codes_raised ? 16.0F : 1.0F)),
          .minimum = field(minima, segment, false),
          .block_minimum = dmin * (1 / kHalfStep),
          .multiple = {{count, odd_codes_raised ? F32{d * 0x1p-4F} : d}}};
}

}  // namespace ptxgen::emitters
