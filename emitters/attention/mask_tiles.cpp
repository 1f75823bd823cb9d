#include "emitters/attention/kernels.hpp"
#include "ptxgen/tile/reduce.hpp"

namespace ptxgen::emitters {

using namespace dsl;

Ptr MaskTiles::word(const Ptr& workspace, const AttentionOperands& operands, const U32& row_tile,
                    const U32& index) const {
  const U32 before = operands.sequence.is(0)
                         ? U32{0}
                         : U32{operands.sequence * ceil_div(operands.m * problem_.group(), tiles_.rows())};
  return workspace.at(before + row_tile, ceil_div(operands.n, tiles_.keys * kWarpSize) * 4).at(index, 4);
}

// A block makes one word, and each of its warps one bit.
Launchable MaskTiles::emit(const Job& job, const std::string& name) const {
  EntryBuilder k{job.interface, name, job.target(), kWarpSize * kWarpSize};
  const AttentionOperands operands{k, problem_};
  const Ptr workspace = k.pointer("mask_tiles", in_workspace(), 4);
  const U32 row_tile = k.block(), first_row = row_tile * tiles_.rows(), warp = k.warp();
  const int lane_keys = tiles_.keys / kWarpSize;
  const U32 first_key = ((k.block(1) * kWarpSize + warp) * kWarpSize + k.lane()) * lane_keys;
  k.let_next_kernel_start();
  k.wait_for_previous_kernel();

  const Var seen{k, 0};
  const U32 end = min((first_row + (tiles_.rows() - 1)) / problem_.group() + 1, operands.m);
  k.loop("tokens", {first_row / problem_.group(), end}, [&](const U32& token) {
    const std::vector<Value> entries = operands.mask(operands.token(token), first_key, lane_keys);
    for (int i = 0; i < lane_keys; ++i)
      seen.set(select((first_key + i < operands.n) & (entries[i] != kUnseen), U32{1} << warp, seen.get()));
  });
  const tile::Combine either = [](const Value& a, const Value& b) { return a | b; };
  const U32 bits = tile::reduce_warps(k, {seen.get()}, {k.threads()}, k.shared_memory(), either)[0];
  store(word(workspace, operands, row_tile, k.block(1)), bits, 4, k.thread() == 0);
  return k.finish(
      {tiles_.row_tiles(problem_, expression("m", problem_.q.m)), words(), expression("sequences", problem_.sequences)},
      4 * kWarpSize);
}

}  // namespace ptxgen::emitters
