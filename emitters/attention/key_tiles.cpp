#include "emitters/attention/key_tiles.hpp"

namespace ptxgen::emitters {

using namespace dsl;

U32 KeyTiles::first(const KeyRange& range) const {
  return range.begin / tiles.keys + k.block(1).at_most(tiles.splits - 1);
}

void KeyTiles::for_each(const KeyRange& range, const std::function<void(const U32&)>& body) const {
  const U32 end = ceil_div(range.end, tiles.keys);
  if (!tiles.skips) {
    return k.loop("keys", {first(range), end, tiles.splits}, [&](const U32& index) { body(index * tiles.keys); });
  }
  for_each_mask_word(end, [&](const U32& begin, const U32& seen) {
    k.loop("keys", {0, kWarpSize},
           [&](const U32& bit) { k.when((seen >> bit & 1) != 0, [&] { body((begin + bit) * tiles.keys); }); });
  });
}

void KeyTiles::for_each_mask_word(const U32& end,
                                  const std::function<void(const U32& begin, const U32& seen)>& body) const {
  k.loop("mask_words", {0, ceil_div(end, kWarpSize)}, [&](const U32& word) {
    body(word * kWarpSize,
         shuffle_from(load(MaskTiles{problem, tiles}.word(workspace, operands, row_tile, word), 4), 0));
  });
}

void KeyTiles::for_each_stretch(const KeyRange& range,
                                const std::function<void(const U32& begin, const U32& count)>& body) const {
  const U32 end = ceil_div(range.end, tiles.keys);
  if (!tiles.skips) return body(first(range), ceil_div(saturating_sub(end, first(range)), tiles.splits));
  for_each_mask_word(end, [&](const U32& begin, const U32& seen) {
    const Var rest{k, seen};
    k.when(seen != 0, [&] {
      k.repeat_until("stretches", [&] {
        // Adding the lowest bit clears the lowest stretch of ones.
        const U32 bits = rest.get(), lowest = bits & (0 - bits), later = bits & (bits + lowest);
        rest.set(later);
        body(begin + count_ones(lowest - 1).at_most(kWarpSize - 1), count_ones(bits ^ later));
        return later == 0;
      });
    });
  });
}

}  // namespace ptxgen::emitters
