#include "emitters/formats/bits.hpp"

#include "ptxgen/dsl/convert.hpp"
#include "ptxgen/tile/reduce.hpp"

namespace ptxgen::emitters {

using namespace dsl;

U32 fma_pairs(const U32& a, const U32& b, const U32& c, Type half) {
  const Type type = pair_of(half);
  return fma(a.reinterpret(type), b.reinterpret(type), c.reinterpret(type)).reinterpret(Type::U32);
}

U32 move_bits(const U32& word, const U32& from, const U32& to) {
  return word >> saturating_sub(from, to) << saturating_sub(to, from);
}

constexpr std::uint32_t kBitsOf2To23 = 0x4B00'0000;

F32 small_integer(const U32& bits, int offset) {
  return (bits | kBitsOf2To23).reinterpret(Type::F32) - (0x1p23F + static_cast<float>(offset));
}

F32 byte_as_float(const U32& word, const U32& byte, int offset) {
  return permute_bytes(word, kBitsOf2To23, 0x7440 + byte).reinterpret(Type::F32) -
         (0x1p23F + static_cast<float>(offset));
}

Words widen_bytes(const U32& bytes) { return {permute_bytes(bytes, 0, 0x4140), permute_bytes(bytes, 0, 0x4342)}; }

U32 widen_nibbles(const U32& nibbles) {
  const U32 twice = permute_bytes(nibbles, 0, 0x1100);
  return select_bits(in_both_halves(0xFF), twice, twice >> 4) & in_all_bytes(0x0F);
}

U32 pack_bytes(const std::function<U32(int)>& word, int first, const U32& byte) {
  const auto two = [&](int i) { return permute_bytes(word(i), word(i + 1), 0x40 + 0x11 * byte); };
  return pick_halves(two(first), two(first + 2), 0, 2);
}

U32 largest_bits(std::span<const F32> values) {
  std::vector<Value> magnitudes;
  for (const F32& value : values) magnitudes.push_back(bits_of(abs(value)));
  return tile::reduce(magnitudes, tile::largest);
}

}  // namespace ptxgen::emitters
