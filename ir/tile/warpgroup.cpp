#include "ir/tile/warpgroup.hpp"

#include <bit>
#include <utility>

#include "ir/dsl/convert.hpp"

namespace ptxgen::tile {

using namespace dsl;
using ptx::Op;

TileDescriptor::TileDescriptor(const Ptr& tile, const Panels& panels, bool transposed)
    : start_(tile.address() >> 4 & 0x3FFF), transposed_(transposed) {
  // The leading offset steps to the next panel, and the stride offset down eight rows. They trade places in a
  // transposed tile with no swizzle, and the first is unused where one panel holds all of k.
  const bool swizzled = panels.width > Panels::kChunkBytes;
  int leading = swizzled && !transposed ? Panels::kChunkBytes : panels.pitch(), stride = 8 * panels.width;
  if (transposed && !swizzled) std::swap(leading, stride);
  const std::uint32_t mode = swizzled ? std::bit_width<unsigned>(kSwizzleBytes / panels.width) : 0;
  leading_field_ = leading >> 4 << 16;
  high_word_ = mode << 30 | stride >> 4;
}

U64 TileDescriptor::at(int bytes) const { return join_words(start_ + (leading_field_ + (bytes >> 4)), high_word_); }

void WarpgroupMma::multiply(Op op, Type source, Sums sums, const std::vector<Value>& operands) const {
  std::vector<Value> inputs;
  for (const Var& sum : sums) inputs.push_back(sum.in_place());
  inputs.insert(inputs.end(), operands.begin(), operands.end());
  k_.emit({op, Type::F32, source, 2 * static_cast<int>(sums.size())}, inputs);
}

void WarpgroupMma::add(Sums sums, const FragmentA& a, const U64& b) const {
  multiply(Op::WarpgroupMma, Type::BF16, sums, {a[0], a[1], a[2], a[3], b, 1, 1, 1, 0});
}

void WarpgroupMma::add(Sums sums, Type type, const TileDescriptor& a, int a_bytes, const TileDescriptor& b,
                       int b_bytes) const {
  const U64 first = a.at(a_bytes);
  multiply(Op::WarpgroupMmaShared, type, sums,
           {first, b.at(b_bytes), 1, 1, 1, a.transposed() ? 1 : 0, b.transposed() ? 1 : 0});
}

void WarpgroupMma::add_bytes(Sums sums, const U64& a, const U64& b, bool continue_sums) const {
  multiply(Op::WarpgroupMmaShared, Type::E4M3, sums, {a, b, continue_sums ? 1 : 0, 1, 1});
}

}  // namespace ptxgen::tile
