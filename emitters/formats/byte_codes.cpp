#include "emitters/formats/byte_codes.hpp"

#include <algorithm>

#include "ptxgen/dsl/convert.hpp"

namespace ptxgen::emitters {

using namespace dsl;

U32 Share::bytes(const Ptr& field) const {
  if (in_pairs_) return gather([&](const U32& column) { return load(field + column, 2); });
  const Ptr own = field + member_ * 4;
  return own.address().alignment(2) == 2 ? load(own, 4) : load_unaligned(own, exists_);
}

U32 Share::two_bytes(const Ptr& field, int which) const {
  return load(field + member_ * (in_pairs_ ? 2 : 4) + which * (in_pairs_ ? 8 : 2), 2);
}

U32 Share::gather(const std::function<U32(const U32&)>& pair) const {
  const U32 first = member_ * (in_pairs_ ? 2 : 4), low = pair(first);
  return pick_halves(low, pair(first + (in_pairs_ ? 8 : 2)), 0, 2);
}

std::array<U32, 2> Share::fifth_bits(const Ptr& field) const {
  const U32 own = load(field, 4) >> member_ * (in_pairs_ ? 2 : 4);
  const U32 nibbles = in_pairs_ ? select_bits(in_both_halves(3), own, own >> 6) : own;
  // The product has four copies of the nibble, each seven bits above the last.
  const auto spread = [](const U32& nibble) { return (nibble & 0xF) * 0x0204'0810 & in_all_bytes(0x10); };
  return {spread(nibbles), spread(nibbles >> kHalfColumns)};
}

ByteCodeDecoder::ByteCodeDecoder(DecoderTraits traits)
    : Decoder([&] {
        traits.load_bytes = 4;
        traits.split_runs = true;
        return traits;
      }()) {}

int ByteCodeDecoder::registers(const CodeUse& use) const {
  const int gathering = 8 * use.column_tiles;
  if (!traits().scale_per_half()) return gathering;
  if (use.column_tiles > 1) return gathering + (use.type == Type::BF16 ? 0 : 32);
  return gathering + (use.input == model::Element::F32 || use.type == Type::U8 ? 8 : 0);
}

Words ByteCodeDecoder::decode(const WeightRow& row, const Run& run, Type type) const {
  const auto half = [&](int which) { return codes(row, run.segment, which, Share::of_run(run)); };
  const U32 first = half(0);
  if (type == Type::U8) return in_run_order(first, half(1), traits().order);
  Words pairs = widen_bytes(first);
  std::ranges::copy(widen_bytes(half(1)), std::back_inserter(pairs));
  return pairs;
}

CodePairs ByteCodeDecoder::pairs(const WeightRow& row, const U32& member, const PairUse& /*use*/) const {
  const auto fetch = [=, this](int segment) {
    const Share share = Share::of_pairs(member);
    return Words{codes(row, segment, 0, share), codes(row, segment, 1, share)};
  };
  const auto widen = [this](int /*segment*/, const Words& fetched) {
    const Words bytes = in_run_order(fetched[0], fetched[1], traits().order);
    Words all;
    for (int place = 0; place < kRunColumns; place += 2) {
      const int low = position_of(place, traits().order), high = position_of(place + 1, traits().order);
      all.push_back(low / 4 == high / 4 ? U32{permute_bytes(fetched[low / 4], 0, 0x4040 | low % 4 | high % 4 << 8)}
                                        : widen_bytes(bytes[place / 4])[place % 4 / 2]);
    }
    return all;
  };
  return {fetch, widen};
}

// A byte move looks up eight magnitudes. Where a selector's top bit is set it gives their sign instead, which is zero.
U32 look_up_nibbles(const U32& nibbles, const std::array<int, 16>& table, const WeightRow& row) {
  std::array<std::uint32_t, 4> words{};
  for (int i = 0; i < 16; ++i) words[i / 4] |= std::abs(table[i]) << i % 4 * 8;
  const U32 lower = permute_bytes(opaque_zero(row) | words[0], words[1], nibbles);
  const U32 upper = permute_bytes(opaque_zero(row) | words[2], words[3], nibbles ^ 0x8888);
  // As a product, the subtraction runs beside the logic, which is what decoding waits for.
  const U32 minus_one = opaque_zero(row) ^ -1;
  return (table[1] < 0 ? lower * minus_one + upper : upper * minus_one + lower) + in_all_bytes(0x80);
}

Words in_run_order(const U32& first, const U32& second, const RunOrder& order) {
  std::array<int, 2> selectors{};
  for (int place = 0; place < kRunColumns; ++place) selectors[place / 4] |= position_of(place, order) << place % 4 * 4;
  return {permute_bytes(first, second, selectors[0]), permute_bytes(first, second, selectors[1])};
}

F32 load_half(const Ptr& field) { return half_to_float(load(field, 2), 0, Type::F16); }

}  // namespace ptxgen::emitters
