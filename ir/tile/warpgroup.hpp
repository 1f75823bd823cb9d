// Four neighbouring warps, which multiply as one and share out their registers together.
#pragma once

#include <vector>

#include "ptxgen/tile/mma.hpp"
#include "ptxgen/tile/shared.hpp"

namespace ptxgen::tile {

inline constexpr int kWarpgroupWarps = 4;
inline constexpr int kWarpgroupThreads = kWarpgroupWarps * dsl::kWarpSize;
inline constexpr int kWarpgroupRows = kWarpgroupWarps * kMmaRows;

/// The registers that each thread can have if a multiprocessor runs this many warps: each of its four schedulers has a
/// quarter of them.
constexpr int registers_available(int warps) { return std::min(255, 512 / ceil_div(warps, 4) / 8 * 8); }

/// A warpgroup of producers can hand registers to those of consumers.
struct RegisterSplit {
  RegisterSplit(int at_launch, int consumer_warpgroups, int producer_needs)
      : producer(producer_needs),
        consumer(std::min((at_launch + (at_launch - producer) / consumer_warpgroups) / 8 * 8, 240)) {}

  // Every warp begins with one of these.
  void enter_producer(dsl::Kernel& k) const { k.emit({ptx::Op::LowerRegisters}, {producer}); }
  void enter_consumer(dsl::Kernel& k) const { k.emit({ptx::Op::RaiseRegisters}, {consumer}); }

  int producer;
  int consumer;
};

}  // namespace ptxgen::tile
