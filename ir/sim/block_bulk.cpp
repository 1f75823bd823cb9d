// Bulk and tensor copies. Their bytes move at once; the checks see to it that nobody can tell.
#include <cstring>

#include "ir/sim/block.hpp"

namespace ptxgen::sim {
namespace {

using ptx::Op;

constexpr std::uint32_t kBoxAlignment = 128;

}  // namespace

void Block::copy_bulk(const Issue& issue) {
  for_each_thread(issue.warp, issue.active, [&](int lane) {
    const std::uint32_t bytes = issue.word(2, lane);
    if (bytes % kChunkBytes != 0) {
      fail(Check::Copy, "a bulk copy's size must be a multiple of {}, not {}", kChunkBytes, bytes);
    }
    const std::uint32_t mbarrier = issue.shared_address(3, lane, Mbarrier::kBytes);
    const std::uint32_t target = issue.shared_address(0, lane, kChunkBytes);
    const std::uint64_t source = issue.global_address(1, lane, kChunkBytes);
    std::byte* landing = deliver(issue.form.op == Op::CopyBulk ? block_at(target) : *this, target, bytes, mbarrier);
    if (bytes != 0) std::memcpy(landing, read_global(source, bytes), bytes);
  });
}

void Block::load_tensor(const Issue& issue) {
  const int mbarrier_argument = 2 + issue.form.width;
  for_each_thread(issue.warp, issue.active, [&](int lane) {
    const Box box = box_of(issue, 1, lane);
    const std::uint32_t target = issue.shared_address(0, lane, kBoxAlignment);
    const std::uint32_t mbarrier = issue.shared_address(mbarrier_argument, lane, Mbarrier::kBytes);
    const auto load = [&](std::uint32_t to, std::uint32_t signalled) {
      std::byte* landing = deliver(block_at(to), to, box.bytes, signalled);
      std::memset(landing, 0, box.bytes);
      box.map.for_each_chunk(box.corner, to, [&](std::uint64_t global, std::uint32_t shared, std::uint32_t bytes) {
        std::memcpy(landing + (shared - to), read_global(global, bytes), bytes);
      });
    };
    if (issue.form.op != Op::LoadTensorToCluster) return load(target, mbarrier);
    const std::uint32_t ranks = issue.word(mbarrier_argument + 1, lane);
    if (ranks == 0) fail(Check::Cluster, "a multicast names no block");
    for_each_lane(ranks, [&](int rank) { load(in_block(target, rank), in_block(mbarrier, rank)); });
  });
}

void Block::store_tensor(const Issue& issue) {
  for_each_thread(issue.warp, issue.active, [&](int lane) {
    const Box box = box_of(issue, 0, lane);
    if (std::ranges::min(box.corner) < 0) fail(Check::Copy, "a tensor store starts at a negative coordinate");
    const std::uint32_t source = issue.shared_address(1 + issue.form.width, lane, kBoxAlignment);
    shared_.check_bounds(source, box.bytes);
    const StoreGroups& groups = store_groups();
    const Event done{groups.agent, groups.committed + 1};
    // Like a GPU, this writes the whole of a chunk that the tensor's rows end in.
    box.map.for_each_chunk(box.corner, source, [&](std::uint64_t global, std::uint32_t shared, std::uint32_t) {
      const std::byte* chunk = shared_.read_async(site_, shared, kChunkBytes, done);
      std::memcpy(write_global(global, kChunkBytes), chunk, kChunkBytes);
    });
  });
}

// Races on global memory are not tracked, so a full wait shows no more than a wait for the reads.
void Block::order_tensor_stores(const Issue& issue) {
  for_each_thread(issue.warp, issue.active, [&](int lane) {
    StoreGroups& groups = store_groups();
    if (issue.form.op == Op::StoreCommit) {
      ++groups.committed;
    } else if (const std::int64_t completed = std::int64_t{groups.committed} - issue.word(0, lane); completed > 0) {
      ordering_.await(issue.warp.index, kLaneBit[lane], {groups.agent, static_cast<std::int32_t>(completed)});
    }
  });
}

void Block::prefetch_tensor_map(const Issue& issue) {
  for_each_thread(issue.warp, issue.active, [&](int lane) { tensor_map(issue, 0, lane); });
}

/// Signals the receiver's mbarrier, and returns where the caller must put the bytes.
std::byte* Block::deliver(Block& receiver, std::uint32_t target, std::uint32_t bytes, std::uint32_t mbarrier_address) {
  Mbarrier& mbarrier = receiver.mbarrier_at(mbarrier_address);
  check_in_phase(mbarrier);
  const std::optional<Event> fence = mbarrier.initialisation_fence();
  if (!(fence && ordering_.precedes(*fence, site_.thread)) &&
      !ordering_.precedes_with_fence(mbarrier.initialised(), site_.thread)) {
    fail(Check::ProxyFence, "there is no fence.proxy.async between mbarrier.init and this copy");
  }
  if (bytes == 0) return nullptr;
  std::byte* landing = receiver.shared_.write(site_, target, bytes, Writer::BulkCopy, mbarrier.end_of_this_phase());
  // The sender does not arrive at another block's mbarrier, but whoever gets its bytes knows that its waits are over.
  if (&receiver != this) ordering_.pass_on(site_.thread / kLanes, kLaneBit[site_.thread % kLanes], mbarrier.arrivals());
  mbarrier.complete_bytes(bytes);
  cluster_.progressed = true;
  return landing;
}

TensorMap Block::tensor_map(const Issue& issue, int argument, int lane) const {
  const auto address = issue.warp.registers.read<std::uint64_t>(issue.arguments[argument], lane);
  const std::uint64_t offset = address - kGenericParameters;
  if (std::ranges::count(program_.tensor_map_offsets, offset) == 0) {
    fail(Check::Bounds, "{:#x} is not the generic address of a parameter that is a tensor map", address);
  }
  TensorMap map;
  std::memcpy(static_cast<void*>(&map), std::as_bytes(cluster_.parameters).data() + offset, sizeof map);
  if (map.signature != TensorMap::kSignature) fail(Check::Copy, "the tensor map is not from cuTensorMapEncodeTiled");
  return map;
}

/// The coordinates follow the map.
Block::Box Block::box_of(const Issue& issue, int map_argument, int lane) const {
  Box box{tensor_map(issue, map_argument, lane)};
  const TensorMap& map = box.map;
  if (static_cast<int>(map.rank) != issue.form.width) fail(Check::Copy, "the tensor map has rank {}", map.rank);
  if (map.swizzle_bytes != 0 && map.row_bytes() != map.swizzle_bytes) {
    fail(Check::Copy, "rows of {} bytes have no documented layout under a swizzle of {}", map.row_bytes(),
         map.swizzle_bytes);
  }
  for (int axis = 0; axis < issue.form.width; ++axis) {
    box.corner[axis] = static_cast<std::int32_t>(issue.word(map_argument + 1 + axis, lane));
  }
  if (box.corner[0] * map.strides[0] % kChunkBytes != 0) {
    fail(Check::Alignment, "the innermost coordinate {} is misaligned: it must be a multiple of {} bytes",
         box.corner[0], kChunkBytes);
  }
  box.bytes = static_cast<std::uint32_t>(std::min<std::uint64_t>(map.rows() * map.row_bytes(), UINT32_MAX));
  return box;
}

Block::StoreGroups& Block::store_groups() {
  const auto [found, is_new] = store_groups_.try_emplace(site_.thread);
  if (is_new) found->second.agent = ordering_.add_agent();
  return found->second;
}

}  // namespace ptxgen::sim
