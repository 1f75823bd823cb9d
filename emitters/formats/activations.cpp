#include "emitters/formats/activations.hpp"

#include "ir/dsl/convert.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;
using model::Element;

/// Each code becomes the float 32768 + (code + 128) by one byte move, which is far quicker than a conversion. The
/// offset has few enough bits that its product with d is exact, and so is the result.
RunValues q8_1_values(const Words& run, const F32& factor) {
  const F32 d = half_to_float(run.back(), 0, Type::F16) * factor, offset = d * -(32768.0F + 128);
  RunValues values;
  for (int i = 0; i < kRunColumns; ++i) {
    const U32 biased =
        permute_bytes(run[i / 4] ^ 0x8080'8080, F32{32768.0F}.reinterpret(Type::U32), 0x7404 | i % 4 << 4);
    values[i] = fma(biased.reinterpret(Type::F32), d, offset);
  }
  return values;
}

}  // namespace

Type float_type(Element element) {
  if (element == Element::F32) return Type::F32;
  return element == Element::F16 ? Type::F16 : Type::BF16;
}

Words load_run(Element element, const Ptr& row, const U32& group, const U32& run, const U32& valid_columns) {
  const Ptr first = row.at(group, model::bytes_of(element, kGroupColumns));
  if (!is_q8_1(element)) {
    const int size = info(element).block_bytes;
    return load_words(first + run * (kRunColumns * size), kRunColumns * size, valid_columns * size);
  }
  const Q8Block block{element};
  Words words = load_words(first + block.codes + run * kRunColumns, kRunColumns, valid_columns);
  words.push_back(load(first + block.d, 2, 0 < valid_columns));
  return words;
}

RunValues run_values(Element element, const Words& run, const F32& factor) {
  if (is_q8_1(element)) return q8_1_values(run, factor);
  RunValues values;
  for (int i = 0; i < kRunColumns; ++i) {
    const F32 value = element == Element::F32 ? F32{run[i].reinterpret(Type::F32)}
                                              : half_to_float(run[i / 2], i % 2, float_type(element));
    values[i] = value * factor;
  }
  return values;
}

void store_float(Element element, const Ptr& row, const U32& column, const F32& value, const Pred& guard) {
  const int size = info(element).block_bytes;
  const U32 bits =
      element == Element::F32 ? U32{value.reinterpret(Type::U32)} : float_to_half(value, float_type(element));
  store(row.at(column, size), bits, size, guard);
}

}  // namespace ptxgen::emitters
