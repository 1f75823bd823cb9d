#include "ir/tile/cluster_sum.hpp"

#include "ir/tile/ring.hpp"

namespace ptxgen::tile {
namespace {

using namespace dsl;
using ptx::Op;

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
    for (int inbox = 0; inbox < inboxes(shape); ++inbox) {
      k_.emit({Op::MbarrierInit}, {arrived(inbox).address(), 1});
      k_.emit({Op::MbarrierArriveExpect}, {arrived(inbox).address(), inbox_bytes(shape)});
    }
  });
}

Ptr ClusterSum::arrived(const U32& inbox) const {
  return (memory_ + inboxes(shape_) * inbox_bytes(shape_)).at(inbox, kBarrierBytes);
}

void ClusterSum::add(const U32& team, const U32& warp, const Values& values,
                     const std::function<void(const Values&)>& use) const {
  const int count = shape_.values, blocks = k_.cluster(), sources = blocks * shape_.teams;
  const U32 round = round_ ? U32{round_->get()} : U32{0};
  const U32 owner = warp % blocks, inbox = round % 2;
  const auto from = [&](const U32& source) {
    return memory_.at(inbox, inbox_bytes(shape_))
        .at(warp / blocks * sources + source, payload_bytes(1, count))
        .at(k_.lane(), kVector * 4);
  };
  const auto in_owner = [&](const Ptr& place) {
    return compute({Op::MapToBlock, Type::U32}, {place.address(), owner});
  };

  const Value slot = in_owner(from(k_.rank_in_cluster() * shape_.teams + team)), signal = in_owner(arrived(inbox));
  for (int i = 0; i < count; i += kVector) {
    k_.emit({Op::StoreToBlock},
            {slot + payload_bytes(1, i), values[i], values[i + 1], values[i + 2], values[i + 3], signal});
  }
  k_.when((owner == k_.rank_in_cluster()) & (team == 0), [&] {
    wait_for_phase(k_, "until_sent", arrived(inbox), round / 2 % 2);
    Values sums(count);
    for (int source = 0; source < sources; ++source) {
      for (int i = 0; i < count; ++i) {
        const Words words = load_words(from(source) + payload_bytes(1, i / kVector * kVector), kVector * 4);
        const F32 value = words[i % kVector].reinterpret(Type::F32);
        sums[i] = source == 0 ? value : F32{sums[i] + value};
      }
    }
    use(sums);
    if (!round_) return;
    k_.emit({Op::MbarrierArriveExpect}, {arrived(inbox).address(), inbox_bytes(shape_)},
            (warp < blocks) & (k_.lane() == 0));
  });
  if (round_) round_->set(round + 1);
}

}  // namespace ptxgen::tile
