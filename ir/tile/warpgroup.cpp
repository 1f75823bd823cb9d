#include "ir/tile/warpgroup.hpp"

#include "ir/dsl/convert.hpp"
#include "ir/tile/tile_loader.hpp"

namespace ptxgen::tile {

using namespace dsl;
using ptx::Op;

U64 TileDescriptor::at(int bytes) const {
  constexpr std::uint32_t kUnusedLeadingOffset = 1 << 16, kSwizzleMode = 1 << 30, kEightRows = kSwizzlePeriod >> 4;
  return join_words(start_ + (kUnusedLeadingOffset + (bytes >> 4)), kSwizzleMode | kEightRows);
}

void WarpgroupMma::multiply(Op op, Type source, Sums sums, const std::vector<Value>& operands) const {
  std::vector<Value> inputs;
  for (const Var& sum : sums) inputs.push_back(sum.in_place());
  inputs.insert(inputs.end(), operands.begin(), operands.end());
  k_.emit({op, Type::F32, source, 2 * static_cast<int>(sums.size())}, inputs);
}

void WarpgroupMma::add(Sums sums, const FragmentA& a, const U64& b) const {
  multiply(Op::WarpgroupMma, Type::BF16, sums, {a[0], a[1], a[2], a[3], b, 1, 1, 1, 0});
}

void WarpgroupMma::add_bytes(Sums sums, const U64& a, const U64& b, bool continue_sums) const {
  multiply(Op::WarpgroupMmaShared, Type::E4M3, sums, {a, b, continue_sums ? 1 : 0, 1, 1});
}

}  // namespace ptxgen::tile
