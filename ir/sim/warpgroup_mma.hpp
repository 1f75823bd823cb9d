// What a wgmma computes, as one of its four warps sees it: 16 rows of A and of the sums, and all of B.
#pragma once

#include <functional>
#include <span>

#include "ir/sim/registers.hpp"
#include "ptxgen/ptx/instructions.hpp"

namespace ptxgen::sim {

inline constexpr int kWarpgroupWarps = 4;

/// A wgmma's operands by their meaning.
struct WarpgroupMma {
  struct Factor {
    std::uint64_t descriptor = 0;
    bool negated = false;
    bool transposed = false;
  };

  /// Checks that every lane has the same descriptors.
  WarpgroupMma(const ptx::Form& form, const RegisterFile& registers, const Argument* arguments);

  const ptx::Form& form;
  std::span<const Argument> sums;
  std::span<const Argument> a_registers;  ///< Empty if A is in shared memory.
  Factor a, b;
  bool accumulates = false;
};

/// Gives the chunk of shared memory at an address of a descriptor's kind, which lacks the block's rank.
using ChunkReader = std::function<const std::byte*(std::uint32_t address)>;

void multiply(const WarpgroupMma& mma, int warp_in_group, RegisterFile& registers, const ChunkReader& read);

}  // namespace ptxgen::sim
