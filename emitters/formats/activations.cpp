#include "emitters/formats/activations.hpp"

#include <algorithm>

#include "emitters/kit/scalars.hpp"
#include "ptxgen/dsl/convert.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;
using model::Element;

/// Each code becomes the float 32768 + (code + 128) by one byte move, which is far quicker than a conversion. The
/// offset has few enough bits that its product with d is exact, and so is the result.
RunValues q8_1_values(const Words& codes, const F32& d) {
  const F32 base = 32768.0F, offset = d * -F32{base + 128.0F};
  RunValues values;
  for (int i = 0; i < kRunColumns; ++i) {
    const U32 biased = permute_bytes(codes[i / 4] ^ 0x8080'8080, base.reinterpret(Type::U32), 0x7404 | i % 4 << 4);
    values[i] = fma(biased.reinterpret(Type::F32), d, offset);
  }
  return values;
}

/// A code's bits make an f16 that is 256 times too small.
RunValues e4m3_values(const Words& codes) {
  RunValues values;
  for (int i = 0; i < kRunColumns; ++i) {
    const U32 code = codes[i / 4] >> i % 4 * 8, magnitude = code & 0x7F;
    const U32 half = select(magnitude == 0x7F, 0x7FFF, (code & 0x80) << 8 | magnitude << 7);
    values[i] = half_to_float(half, 0, Type::F16) * 256.0F;
  }
  return values;
}

}  // namespace

Words load_run(Element element, const Ptr& row, const Run& run) {
  const Ptr first =
      row.at(run.segment, model::bytes_of(element, kSegmentColumns)) + (is_q8_1(element) ? Q8Block{element}.codes : 0);
  const int bytes = 4 * run_words(element);
  if (!run.split) return load_words(first + run.index * bytes, bytes, run.valid_columns * (bytes / kRunColumns));
  Words words;
  for (const int half : {0, 1}) {
    const Ptr quarter = first + run.index * (bytes / 2) + half * 2 * bytes;
    std::ranges::copy(load_words_if(run.valid_columns != 0, quarter, bytes / 2), std::back_inserter(words));
  }
  return words;
}

U32 load_q8_1_d(Element element, const Ptr& row, const U32& segment, const Pred& guard) {
  return load(row.at(segment, Q8Block::kBytes) + Q8Block{element}.d, 2, guard);
}

RunValues load_values(Element element, const Ptr& row, const Run& run) {
  const Words words = load_run(element, row, run);
  if (is_q8_1(element)) {
    const U32 d = load_q8_1_d(element, row, run.segment, run.valid_columns != 0);
    return q8_1_values(words, half_to_float(d, 0, Type::F16));
  }
  if (element == Element::E4M3) return e4m3_values(words);
  RunValues values;
  for (int i = 0; i < kRunColumns; ++i) {
    values[i] = element == Element::F32 ? F32{words[i].reinterpret(Type::F32)}
                                        : half_to_float(words[i / 2], i % 2, half_type(element));
  }
  return values;
}

F32 load_float(Element element, const Ptr& row, const U32& column, const Pred& guard) {
  return load_scalars(element, {row.at(column, info(element).block_bytes)}, guard)[0];
}

void store_float(Element element, const Ptr& row, const U32& column, const F32& value, const Pred& guard) {
  store_scalars(element, {row.at(column, info(element).block_bytes)}, {value}, guard);
}

}  // namespace ptxgen::emitters
