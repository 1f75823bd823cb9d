// Runs blocks. block.cpp schedules warps, block_memory.cpp has loads, stores and cp.async, block_bulk.cpp the bulk and
// tensor copies, block_sync.cpp the barriers and st.async, and block_warpgroup.cpp what a warpgroup does together.
#pragma once

#include <unordered_map>

#include "ir/sim/cluster_barrier.hpp"
#include "ir/sim/launch.hpp"
#include "ir/sim/mbarrier.hpp"
#include "ir/sim/mma_queue.hpp"
#include "ir/sim/paths.hpp"
#include "ir/sim/shared_memory.hpp"
#include "ir/sim/tensor_map.hpp"
#include "ir/sim/warpgroup_mma.hpp"

namespace ptxgen::sim {

class Block;

/// What the blocks of a cluster have in common.
struct ClusterState {
  const Program& program;
  LaunchShape shape;
  std::span<const std::uint64_t> parameters;
  GlobalMemory& global;
  Ordering ordering;
  ClusterBarrier barrier;
  std::vector<Block*> blocks;  ///< By rank.
  Site site;                   ///< What a fault would name.
  bool progressed = false;     ///< Whether this round did anything that could end another warp's wait.
};

/// Serves the block of one rank in each cluster of a launch.
class Block {
 public:
  Block(ClusterState& cluster, int rank);

  void start(const Coordinates& position);
  bool is_live() const;
  /// Runs each warp until it has to wait.
  void run_round();
  /// Once the whole cluster has exited, checks that nothing was left undone.
  void check_exit();
  /// Appends a line for each waiting warp. The very first becomes the site of the fault.
  void describe_waits(std::string& waits);

 private:
  static constexpr int kNoBarrier = -1;

  struct Warp {
    int index = 0;  ///< In the cluster.
    RegisterFile registers;
    Paths paths;
    int barrier = kNoBarrier;         ///< The bar.sync that holds it.
    Site stalled_at;                  ///< Where it last gave way to other warps,
    ptx::Op stalled_by{};             ///< with which instruction,
    std::uint32_t awaited_address{};  ///< and the mbarrier that it was testing, if any.
    /// The register that its latest load of shared memory wrote, and when its lanes last met before that.
    std::uint32_t loaded_register = 0;
    std::int32_t met_before_load = 0;
    MmaQueue mmas;
    int mma_agent = 0;
    int register_count = 0;           ///< For each thread, as setmaxnreg sees it.
    std::size_t warpgroup_steps = 0;  ///< How many of its warpgroup's it has taken.
  };

  /// An instruction that all warps of a warpgroup must run alike.
  struct WarpgroupStep {
    int line = 0;
    std::uint64_t a_descriptor = 0, b_descriptor = 0;

    bool operator==(const WarpgroupStep&) const = default;
  };

  /// A thread's groups of tensor stores.
  struct StoreGroups {
    int agent = 0;
    int committed = 0;
  };

  /// The part of a tensor that one copy moves.
  struct Box {
    TensorMap map;
    TensorMap::Corner corner{};
    std::uint32_t bytes = 0;
  };

  struct Barrier {
    std::uint32_t expected_threads = 0;
    std::uint32_t arrived_threads = 0;
    Clock arrivals;
  };

  /// One warp's execution of one instruction.
  struct Issue {
    Warp& warp;
    const ptx::Form& form;
    const Argument* arguments;
    LaneMask active;
    std::uint32_t shared_base;

    std::uint32_t word(int argument, int lane) const {
      return warp.registers.read<std::uint32_t>(arguments[argument], lane);
    }
    std::uint32_t shared_address(int argument, int lane, std::uint32_t alignment) const;
    std::uint64_t global_address(int argument, int lane, std::uint32_t alignment) const;
  };

  /// Whether a warp may go on, or must let the others run, and then perhaps try the same instruction again.
  enum class Turn : std::uint8_t { Continues, Ends, Repeats };

  void run_turn(Warp& warp);
  Turn execute(const Issue& issue);
  static void check_whole_warp(const Issue& issue);
  static void check_live_lanes(const Issue& issue);
  static void check_member_mask(const Issue& issue);
  std::string describe_wait(const Warp& warp);
  int within_block(const Warp& warp) const { return warp.index - warps_.front().index; }
  /// The block of the cluster that a shared address lies in.
  Block& block_at(std::uint32_t address);

  /// Keeps `site_` on the lane being visited, so that a fault names it.
  void for_each_thread(const Warp& warp, LaneMask lanes, const auto& visit) {
    for_each_lane(lanes, [&](int lane) {
      site_.thread = warp.index * kLanes + lane;
      visit(lane);
    });
  }

  void load(const Issue& issue);
  void store(const Issue& issue);
  void load_matrices(const Issue& issue);
  void store_matrices(const Issue& issue);
  void copy_async(const Issue& issue);
  const std::byte* read_global(std::uint64_t address, std::uint32_t bytes, ptx::Op op = ptx::Op::LoadGlobal);
  std::byte* write_global(std::uint64_t address, std::uint32_t bytes);

  void copy_bulk(const Issue& issue);
  void load_tensor(const Issue& issue);
  void store_tensor(const Issue& issue);
  void order_tensor_stores(const Issue& issue);
  void prefetch_tensor_map(const Issue& issue);
  std::byte* deliver(Block& receiver, std::uint32_t target, std::uint32_t bytes, std::uint32_t mbarrier_address);
  TensorMap tensor_map(const Issue& issue, int argument, int lane) const;
  Box box_of(const Issue& issue, int map_argument, int lane) const;
  StoreGroups& store_groups();

  void warpgroup_mma(const Issue& issue);
  void order_warpgroup_mmas(const Issue& issue);
  Turn set_register_count(const Issue& issue);
  void join_warpgroup(Warp& warp, const WarpgroupStep& step);
  void check_whole_warpgroups();

  Turn barrier(const Issue& issue);
  Turn cluster_barrier(const Issue& issue);
  void warp_barrier(const Issue& issue);
  void initialise_mbarrier(const Issue& issue);
  void fence_mbarrier_initialisation(const Issue& issue);
  void arrive(const Issue& issue);
  void store_to_block(const Issue& issue);
  Turn test_mbarrier(const Issue& issue);
  void for_each_mbarrier(const Issue& issue, int argument, const auto& visit);
  Mbarrier& mbarrier_at(std::uint32_t address);
  void check_initialised(const Mbarrier& mbarrier) const;
  void check_in_phase(const Mbarrier& mbarrier) const;

  ClusterState& cluster_;
  const Program& program_;
  Ordering& ordering_;
  Site& site_;
  int rank_;
  SharedMemory shared_;
  std::vector<Warp> warps_;
  std::array<Barrier, 16> barriers_;
  std::unordered_map<std::uint32_t, Mbarrier> mbarriers_;
  std::unordered_map<int, StoreGroups> store_groups_;        ///< By thread.
  std::vector<std::vector<WarpgroupStep>> warpgroup_steps_;  ///< By warpgroup, as far as its first warp has come.
  int spare_registers_ = 0;                                  ///< The sum of what warps have given up for each thread.
};

}  // namespace ptxgen::sim
