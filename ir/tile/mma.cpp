#include "ir/tile/mma.hpp"

namespace ptxgen::tile {

using namespace dsl;

MmaAtom MmaAtom::of(Type type) {
  if (type == Type::U8) return {{ptx::Op::MmaM16N8K32, Type::S32, type}};
  return {{ptx::Op::MmaM16N8K16, Type::F32, type}};
}

FragmentC MmaAtom::zero() const {
  const Value zero = Value::from_bits(opcode.type, 0);
  return {zero, zero, zero, zero};
}

FragmentC MmaAtom::operator()(const FragmentA& a, const FragmentB& b, const FragmentC& c) const {
  const auto d = instruction(nullptr, opcode, {a[0], a[1], a[2], a[3], b[0], b[1], c[0], c[1], c[2], c[3]});
  return {d[0], d[1], d[2], d[3]};
}

Value MmaLane::from_column(const Value& value, int side) const { return shuffle_from(value, column(side) * kQuadSize); }

FragmentC multiply_doubles(const std::array<Value, 2>& a, const Value& b, const FragmentC& c) {
  const auto d = instruction(nullptr, kDoubleMma, {a[0], a[1], b, c[0], c[1], c[2], c[3]});
  return {d[0], d[1], d[2], d[3]};
}

Value shuffle_in_quad(const Value& value, const U32& member) { return shuffle_from(value, member, kQuadSize); }

Words transpose_in_quad(Words words, const U32& member) {
  for (const int bit : {1, 2}) {
    const Pred upper = (member & bit) != 0;
    for (const int low : {0, 3 - bit}) {
      const U32 received = shuffle_xor(select(upper, words[low], words[low + bit]), bit);
      words[low] = select(upper, received, words[low]);
      words[low + bit] = select(upper, words[low + bit], received);
    }
  }
  return words;
}

Words load_matrices(const Ptr& row, bool transposed) {
  const std::vector<Value> pairs =
      instruction(nullptr, {transposed ? ptx::Op::LoadMatricesTransposed : ptx::Op::LoadMatrices}, {row.address()});
  return {pairs.begin(), pairs.end()};
}

void store_matrices(const Ptr& row, const std::array<U32, 4>& pairs, bool transposed) {
  instruction(nullptr, {transposed ? ptx::Op::StoreMatricesTransposed : ptx::Op::StoreMatrices},
              {row.address(), pairs[0], pairs[1], pairs[2], pairs[3]});
}

}  // namespace ptxgen::tile
