#include "ir/tile/ring.hpp"

namespace ptxgen::tile {
namespace {

using namespace dsl;
using ptx::Op;

constexpr int kAddressBytes = 4;

struct RingRegions {
  explicit RingRegions(const RingShape& shape) {
    stages = allocator.allocate(shape.stages * shape.stage_bytes);
    full = allocator.allocate(shape.stages * kBarrierBytes, kBarrierBytes);
    empty = allocator.allocate(shape.stages * kBarrierBytes, kBarrierBytes);
    empty_addresses = allocator.allocate(shape.bulk_copies ? shape.stages * kAddressBytes : 0, kAddressBytes);
  }

  Allocator allocator;
  Region stages, full, empty, empty_addresses;
};

}  // namespace

int RingShape::bytes() const { return RingRegions{*this}.allocator.bytes(); }

void Stage::copy_in_bulk(const U32& total_bytes, const std::function<void(const BulkCopy&)>& issue) const {
  // The spelling that older drivers know names a cluster's memory, as tensor copies do. A card that lacks those serves
  // it through a slow call into the driver.
  const ptx::Opcode copy{k_.target().has(ptx::Feature::TensorCopies) ? Op::CopyBulk : Op::CopyBulkToBlock};
  // What streams through a ring is read once, and should not push what is read again out of L2.
  const Value policy = k_.emit({Op::EvictFirstPolicy, Type::B64})[0];
  k_.in_one_lane([&] {
    k_.emit({Op::MbarrierArriveExpect}, {full_.address(), total_bytes});
    issue([&](const Ptr& to, const Ptr& from, const U32& bytes) {
      k_.emit(copy, {to.address(), from.address(), bytes, full_.address(), policy}, bytes != 0);
    });
  });
}

void Stage::expect_tensors(int total_bytes, const std::function<void()>& issue) const {
  k_.in_one_lane([&] {
    k_.emit({Op::MbarrierArriveExpect}, {full_.address(), total_bytes});
    issue();
  });
}

void Stage::copy_tensor(const Ptr& to, const U64& map, const std::vector<U32>& corner, Reuse reuse) const {
  std::vector<Value> inputs{to.address(), map};
  inputs.insert(inputs.end(), corner.begin(), corner.end());
  inputs.push_back(full_.address());
  Op copy = Op::LoadTensor;
  if (shape_.blocks > 1) {
    copy = Op::LoadTensorToCluster;
    inputs.push_back(Value::from_bits(Type::U16, (1 << shape_.blocks) - 1));
  } else if (reuse == Reuse::None) {
    copy = Op::LoadTensorWithPolicy;
    inputs.push_back(k_.emit({Op::EvictFirstPolicy, Type::B64})[0]);
  }
  k_.emit({.op = copy, .width = static_cast<int>(corner.size())}, inputs);
}

void Stage::copy_async(const Ptr& to, const Ptr& from, int bytes, const U32& valid_bytes, const Pred& guard) const {
  LaneCopy{to, from, bytes, valid_bytes, guard}.start(k_);
}

void Stage::copy_piece(const Ptr& to, const Ptr& from, const U32& valid_bytes, const Pred& guard) const {
  const LaneCopy piece{to, from, kPieceBytes, valid_bytes, guard};
  shape_.lane_stores ? piece.store(piece.load()) : piece.start(k_);
}

void Stage::copy(const LaneCopies& copies) const {
  std::vector<std::pair<LaneCopy, Words>> loaded;
  for (const auto& describe : copies) {
    if (const LaneCopy own = describe(); own.bytes >= 4) {
      own.start(k_);
    } else {
      loaded.emplace_back(own, own.load());
    }
  }
  for (const auto& [own, words] : loaded) own.store(words);
}

Ring::Ring(Kernel& kernel, const RingShape& shape, const Ptr& memory)
    : k_(kernel), shape_(shape), memory_(memory), index_(kernel, 0), lap_parity_(kernel, 0) {
  const int arrivals_per_producer =
      (shape.bulk_copies ? 1 : 0) + (shape.lane_copies ? kWarpSize : 0) + (shape.lane_stores ? kWarpSize : 0);
  if (shape.bulk_copies) {
    const U32 index = k_.threads() - 1 - k_.thread();
    store(RingRegions{shape}.empty_addresses.in(memory_).at(index, kAddressBytes), slot(index).empty.address(),
          kAddressBytes, index < shape.stages);
  }
  // Hopper initialises one barrier at a time, so more lanes would only add a loop.
  k_.when(k_.thread() == 0, [&] {
    for (int index = 0; index < shape.stages; ++index) {
      k_.emit({Op::MbarrierInit}, {slot(index).full.address(), shape.producers * arrivals_per_producer});
      k_.emit({Op::MbarrierInit}, {slot(index).empty.address(), shape.consumers * shape.blocks});
    }
    if (shape.bulk_copies) k_.emit({Op::FenceProxyAsync});
  });
}

Ring::Slot Ring::slot(const U32& index) const {
  const RingRegions regions{shape_};
  return {regions.stages.in(memory_).at(index, shape_.stage_bytes), regions.full.in(memory_).at(index, kBarrierBytes),
          regions.empty.in(memory_).at(index, kBarrierBytes)};
}

void wait_for_phase(Kernel& k, const char* name, const Ptr& barrier, const U32& parity, Scope scope) {
  const Op in_block = k.has({Op::MbarrierTryWait}) ? Op::MbarrierTryWait : Op::MbarrierTestWait;
  const ptx::Opcode test{scope == Scope::Cluster ? Op::MbarrierTryWaitInCluster : in_block};
  k.repeat_until(name, [&] { return k.emit(test, {barrier.address(), parity})[0]; });
}

void Ring::restart() const {
  index_.set(0);
  lap_parity_.set(0);
}

void Ring::join_team(const U32& team) const {
  if (shape_.teams > 1) index_.set(team);
}

void Ring::advance(const U32& index, int stride) const {
  const Pred wraps = index >= shape_.stages - stride;
  lap_parity_.set(lap_parity_.get() ^ select(wraps, 1, 0));
  index_.set(select(wraps, index % stride, index + stride));
}

void Ring::fill(const std::function<void(const Stage&)>& copy) const {
  const U32 index = index_.get();
  const Slot next = slot(index);
  wait_for_phase(k_, "until_empty", next.empty, lap_parity_.get() ^ 1);  // passes at once in the first lap
  if (shape_.in_flight < shape_.stages) {
    const Pred in_last_lap = index < shape_.in_flight;
    const Slot earlier = slot(index + select(in_last_lap, shape_.stages, 0) - shape_.in_flight);
    wait_for_phase(k_, "until_landed", earlier.full, lap_parity_.get() ^ select(in_last_lap, 1, 0));
  }
  copy({k_, shape_, next.memory, next.full});
  if (shape_.lane_copies) k_.emit({Op::CopyAsyncArrive}, {next.full.address()});
  if (shape_.lane_stores) k_.emit({Op::MbarrierArrive}, {next.full.address()});
  advance(index);
}

void Ring::finish_filling() const {
  if (shape_.lane_copies) k_.emit({Op::CopyAsyncWaitAll});
  if (shape_.blocks == 1) return;
  // The block must outlive the other blocks' last arrivals at its barriers.
  k_.loop("last_lap", {0, shape_.stages}, [&](const U32&) {
    const U32 index = index_.get();
    wait_for_phase(k_, "until_empty", slot(index).empty, lap_parity_.get() ^ 1);
    advance(index);
  });
}

Ring::Held Ring::take() const {
  const U32 index = index_.get(), parity = lap_parity_.get();
  advance(index, shape_.teams);
  wait_for_phase(k_, "until_full", slot(index).full, parity);
  return {slot(index).memory, index};
}

// An arrival does not wait for loads in flight, and a bulk copy could overwrite what they have yet to read. But a
// warp's loads of shared memory return in order, so the arrival takes its address from one more. A proxy fence would
// also wait for stores and for global loads.
Ring::Loaded Ring::finish_loading(const Held& stage) const {
  k_.warp_barrier();
  if (!shape_.bulk_copies) return {slot(stage.index).empty};
  const Ptr address = RingRegions{shape_}.empty_addresses.in(memory_).at(stage.index, kAddressBytes);
  return {{Space::Shared, load(address, kAddressBytes)}};
}

void Ring::free_after_mmas(const Held& stage) const {
  k_.warp_barrier();
  release(slot(stage.index).empty, true);
}

void Ring::drain(const std::function<void(const Ptr&)>& read) const {
  const Held stage = take();
  read(stage.memory);
  free(stage);
}

void Ring::release(const Ptr& empty, const Pred& guard) const {
  if (shape_.blocks == 1) {
    k_.emit({Op::MbarrierArrive}, {empty.address()}, guard & (k_.lane() == 0));
    return;
  }
  const Value remote = compute({Op::MapToBlock, Type::U32}, {empty.address(), k_.lane() % shape_.blocks});
  k_.emit({Op::MbarrierArriveInCluster}, {remote}, guard & (k_.lane() < shape_.blocks));
}

Ptr RingReader::take() const {
  const Ring::Held next = ring_.take();
  earlier_.set(newest_.get());
  newest_.set(ring_.slot(next.index).empty.address());
  return next.memory;
}

void RingReader::free(const Var& held) const {
  const U32 empty = held.get();
  ring_.k_.warp_barrier();
  ring_.release({Space::Shared, empty}, empty != 0);
}

void RingReader::free_earlier() const { free(earlier_); }

void RingReader::free_newest() const {
  free(newest_);
  newest_.set(0);
}

}  // namespace ptxgen::tile
