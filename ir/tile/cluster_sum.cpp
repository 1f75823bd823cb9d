#include "ir/tile/cluster_sum.hpp"

#include "ir/tile/ring.hpp"

namespace ptxgen::tile {
namespace {

using namespace dsl;
using ptx::Op;

constexpr int kVector = 4;

int payload_bytes(int warps, int values) { return warps * kWarpSize * values * 4; }

}  // namespace

int ClusterSum::bytes(int teams, int warps, int values) { return payload_bytes(teams * warps, values) + kBarrierBytes; }

ClusterSum::ClusterSum(Kernel& kernel, int teams, int warps, int values, const Ptr& memory)
    : k_(kernel), teams_(teams), memory_(memory), arrived_(memory + payload_bytes(teams * warps, values)) {
  k_.when(k_.thread() == 0, [&] {
    k_.emit({Op::MbarrierInit}, {arrived_.address(), 1});
    k_.emit({Op::MbarrierArriveExpect}, {arrived_.address(), payload_bytes(teams * warps, values)});
  });
}

void ClusterSum::add(const U32& team, const U32& warp, const Values& values,
                     const std::function<void(const Values&)>& use) const {
  const int count = static_cast<int>(values.size()), blocks = k_.cluster(), sources = blocks * teams_;
  const U32 owner = warp % blocks;
  const auto from = [&](const U32& source) {
    return memory_.at(warp / blocks * sources + source, payload_bytes(1, count)).at(k_.lane(), kVector * 4);
  };
  const auto in_owner = [&](const Ptr& place) {
    return compute({Op::MapToBlock, Type::U32}, {place.address(), owner});
  };

  const Value slot = in_owner(from(k_.rank_in_cluster() * teams_ + team)), arrived = in_owner(arrived_);
  for (int i = 0; i < count; i += kVector) {
    k_.emit({Op::StoreToBlock},
            {slot + payload_bytes(1, i), values[i], values[i + 1], values[i + 2], values[i + 3], arrived});
  }
  k_.when((owner == k_.rank_in_cluster()) & (team == 0), [&] {
    wait_for_phase(k_, "until_sent", arrived_, 0);
    Values sums(count);
    for (int source = 0; source < sources; ++source) {
      for (int i = 0; i < count; ++i) {
        const Words words = load_words(from(source) + payload_bytes(1, i / kVector * kVector), kVector * 4);
        const F32 value = words[i % kVector].reinterpret(Type::F32);
        sums[i] = source == 0 ? value : F32{sums[i] + value};
      }
    }
    use(sums);
  });
}

}  // namespace ptxgen::tile
