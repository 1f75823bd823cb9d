#include "ptxgen/tile/mma.hpp"

namespace ptxgen::tile {

using namespace dsl;
using ptx::Op;

namespace {

FragmentC multiply(const ptx::Opcode& opcode, const std::vector<Value>& inputs) {
  const auto d = instruction(nullptr, opcode, inputs);
  return {d[0], d[1], d[2], d[3]};
}

}  // namespace

MmaAtom MmaAtom::of(Type type) {
  return {{bits(type) == 8 ? Op::MmaM16N8K32 : Op::MmaM16N8K16, is_float(type) ? Type::F32 : Type::S32, type}};
}

FragmentC MmaAtom::zero() const {
  const Value zero = Value::from_bits(opcode.type, 0);
  return {zero, zero, zero, zero};
}

FragmentC MmaAtom::operator()(const FragmentA& a, const FragmentB& b, const FragmentC& c) const {
  const std::vector<Value> inputs{a[0], a[1], a[2], a[3], b[0], b[1], c[0], c[1], c[2], c[3]};
  return can_take(opcode, inputs) ? multiply(opcode, inputs) : half(1, a, b, half(0, a, b, c));
}

FragmentC MmaAtom::half(int which, const FragmentA& a, const FragmentB& b, const FragmentC& c) const {
  const U32 &upper = a[2 * which], &lower = a[2 * which + 1];
  const std::vector<Value> inputs{upper, lower, b[which], c[0], c[1], c[2], c[3]};
  const ptx::Opcode both_rows{opcode.type == Type::F32 ? Op::MmaM16N8K8 : Op::MmaM16N8K16, opcode.type, opcode.source};
  if (can_take(both_rows, inputs)) return multiply(both_rows, inputs);
  const ptx::Opcode eight_rows{Op::MmaM8N8K16, opcode.type, opcode.source};
  const auto first = instruction(nullptr, eight_rows, {upper, b[which], c[0], c[1]});
  const auto second = instruction(nullptr, eight_rows, {lower, b[which], c[2], c[3]});
  return {first[0], first[1], second[0], second[1]};
}

FragmentC multiply_scaled(Type type, const FragmentA& a, const FragmentB& b, const FragmentC& c, const U32& row_scale,
                          const U32& column_scale) {
  return multiply({Op::MmaScaled, Type::F32, type},
                  {a[0], a[1], a[2], a[3], b[0], b[1], c[0], c[1], c[2], c[3], row_scale, 0, 0, column_scale, 0, 0});
}

Value MmaLane::from_column(const Value& value, int side) const { return shuffle_from(value, column(side) * kQuadSize); }

FragmentC multiply_doubles(const std::array<Value, 4>& a, const std::array<Value, 2>& b, const FragmentC& c) {
  return multiply(kDoubleMma, {a[0], a[1], a[2], a[3], b[0], b[1], c[0], c[1], c[2], c[3]});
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
