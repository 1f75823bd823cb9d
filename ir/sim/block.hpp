// Runs blocks. block.cpp schedules warps, block_memory.cpp moves data, and block_sync.cpp has the barriers.
#pragma once

#include <unordered_map>

#include "ir/sim/launch.hpp"
#include "ir/sim/mbarrier.hpp"
#include "ir/sim/paths.hpp"
#include "ir/sim/shared_memory.hpp"

namespace ptxgen::sim {

/// Serves all blocks of one launch in turn.
class Block {
 public:
  Block(const Program& program, const LaunchShape& shape, std::span<const std::uint64_t> parameters,
        GlobalMemory& memory);

  void run(const Coordinates& position);

 private:
  static constexpr int kNoBarrier = -1;

  struct Warp {
    int index = 0;
    RegisterFile registers;
    Paths paths;
    int barrier = kNoBarrier;         ///< The bar.sync that holds it.
    Site stalled_at;                  ///< Where it last gave way to other warps,
    std::uint32_t awaited_address{};  ///< and the mbarrier that it was testing, if any.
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

    std::uint32_t word(int argument, int lane) const {
      return warp.registers.read<std::uint32_t>(arguments[argument], lane);
    }
    std::uint32_t shared_address(int argument, int lane, std::uint32_t alignment) const;
    std::uint64_t global_address(int argument, int lane, std::uint32_t alignment) const;
  };

  /// Whether a warp may go on, or must let the others run.
  enum class Turn : std::uint8_t { Continues, Ends };

  void start(const Coordinates& position);
  void schedule();
  void run_turn(Warp& warp);
  Turn execute(const Issue& issue);
  void check_whole_warp(const Issue& issue);
  void check_no_copy_in_flight();
  [[noreturn]] void report_deadlock();
  std::string describe_site(const Coordinates& position) const;

  /// Keeps `site_` on the lane being visited, so that a fault names it.
  void for_each_thread(const Warp& warp, LaneMask lanes, const auto& visit) {
    for_each_lane(lanes, [&](int lane) {
      site_.thread = warp.index * kLanes + lane;
      visit(lane);
    });
  }

  void load(const Issue& issue);
  void store(const Issue& issue);
  void copy_async(const Issue& issue);
  void copy_bulk(const Issue& issue);
  const std::byte* read_global(std::uint64_t address, std::uint32_t bytes, bool non_coherent);
  std::byte* write_global(std::uint64_t address, std::uint32_t bytes);

  Turn barrier(const Issue& issue);
  void warp_barrier(const Issue& issue);
  void initialise_mbarrier(const Issue& issue);
  void arrive(const Issue& issue);
  Turn test_mbarrier(const Issue& issue);
  void for_each_mbarrier(const Issue& issue, int argument, const auto& visit);
  Mbarrier& mbarrier_at(std::uint32_t address);
  void check_initialised(const Mbarrier& mbarrier) const;
  void check_in_phase(const Mbarrier& mbarrier) const;

  const Program& program_;
  bool programmatic_;
  GlobalMemory& global_;
  Ordering ordering_;
  SharedMemory shared_;
  std::vector<Warp> warps_;
  std::array<Barrier, 16> barriers_;
  std::unordered_map<std::uint32_t, Mbarrier> mbarriers_;
  Site site_;
  bool progressed_ = false;  ///< Whether this round did anything that could end another warp's wait.
};

}  // namespace ptxgen::sim
