#include "ir/tile/cluster_sum.hpp"

#include "ir/tile/ring.hpp"

namespace ptxgen::tile {
namespace {

using namespace dsl;
using ptx::Op;

constexpr int kVectorBytes = ClusterSum::kVector * 4;

int payload_bytes(int warps, int values) { return warps * kWarpSize * values * 4; }
int inbox_bytes(const ClusterSum::Shape& shape) { return payload_bytes(shape.teams * shape.warps, shape.values); }

/// Rounds take two in turn. Every block also receives, so none gets two rounds ahead of another's reads.
int inboxes(const ClusterSum::Shape& shape) { return shape.repeats ? 2 : 1; }

}  // namespace

int ClusterSum::Shape::bytes() const { return inboxes(*this) * (inbox_bytes(*this) + kBarrierBytes); }

ClusterSum::ClusterSum(Kernel& kernel, const Shape& shape, const Ptr& memory)
    : k_(kernel), shape_(shape), memory_(memory) {
  if (shape.repeats) round_.emplace(k_, 0);
  k_.when(k_.thread() == 0, [&] {
    for (int inbox = 0; inbox < inboxes(shape); ++inbox) k_.emit({Op::MbarrierInit}, {arrived(inbox).address(), 1});
  });
}

Ptr ClusterSum::arrived(const U32& inbox) const {
  return (memory_ + inboxes(shape_) * inbox_bytes(shape_)).at(inbox, kBarrierBytes);
}

Ptr ClusterSum::slot(const U32& inbox, const U32& warp, const U32& source) const {
  return memory_.at(inbox, inbox_bytes(shape_))
      .at(warp / k_.cluster() * sources() + source, payload_bytes(1, shape_.values))
      .at(k_.lane(), kVectorBytes);
}

void ClusterSum::send(const U32& inbox, const U32& team, const U32& warp, const Values& values) const {
  const auto in_owner = [&](const Ptr& place) {
    return compute({Op::MapToBlock, Type::U32}, {place.address(), warp % k_.cluster()});
  };
  const Value to = in_owner(slot(inbox, warp, k_.rank_in_cluster() * shape_.teams + team));
  const Value signal = in_owner(arrived(inbox));
  for (int i = 0; i < shape_.values; i += kVector) {
    k_.emit({Op::StoreToBlock},
            {to + payload_bytes(1, i), values[i], values[i + 1], values[i + 2], values[i + 3], signal});
  }
}

ClusterSum::Values ClusterSum::received_sums(const U32& inbox, const U32& warp) const {
  Values sums(shape_.values);
  for (int source = 0; source < sources(); ++source) {
    for (int first = 0; first < shape_.values; first += kVector) {
      const Words words = load_words(slot(inbox, warp, source) + payload_bytes(1, first), kVectorBytes);
      for (int i = 0; i < kVector; ++i) {
        const F32 value = words[i].reinterpret(Type::F32);
        sums[first + i] = source == 0 ? value : F32{sums[first + i] + value};
      }
    }
  }
  return sums;
}

void ClusterSum::add(const U32& team, const U32& warp, const Values& values,
                     const std::function<void(const Values&)>& use) const {
  const U32 round = round_ ? U32{round_->get()} : U32{0}, inbox = round % 2;
  const Pred receives = (warp % k_.cluster() == k_.rank_in_cluster()) & (team == 0);
  // One thread of the block says how much must come, some of which may be there already.
  k_.emit({Op::MbarrierArriveExpect}, {arrived(inbox).address(), inbox_bytes(shape_)},
          receives & (warp < k_.cluster()) & (k_.lane() == 0));
  send(inbox, team, warp, values);
  k_.when(receives, [&] {
    wait_for_phase(k_, "until_sent", arrived(inbox), round / 2 % 2, Scope::Cluster);
    use(received_sums(inbox, warp));
  });
  if (round_) round_->set(round + 1);
}

}  // namespace ptxgen::tile
