#include "ir/tile/tile_store.hpp"

namespace ptxgen::tile {

using namespace dsl;
using ptx::Op;

void TileStore::store(const Kernel::Body& fill, const Kernel::Body& send) const {
  finish();
  k.barrier(barrier, threads);
  fill();
  if (by_tensor_copies) k.emit({Op::FenceProxyAsync});
  k.barrier(barrier, threads);
  if (!by_tensor_copies) return send();
  k.when(warp == 0, [&] {
    k.in_one_lane([&] {
      send();
      k.emit({Op::StoreCommit});
    });
  });
}

void TileStore::finish() const {
  if (by_tensor_copies) k.when(warp == 0, [&] { k.in_one_lane([&] { k.emit({Op::StoreWaitRead}, {0}); }); });
}

void store_tensor(Kernel& k, const U64& map, const std::vector<U32>& corner, const Ptr& box) {
  std::vector<Value> inputs{map};
  inputs.insert(inputs.end(), corner.begin(), corner.end());
  inputs.push_back(box.address());
  k.emit({.op = ptx::Op::StoreTensor, .width = static_cast<int>(corner.size())}, inputs);
}

}  // namespace ptxgen::tile
