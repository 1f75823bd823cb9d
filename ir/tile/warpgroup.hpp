// Four neighbouring warps that multiply as one, asynchronously: D[64, n] += A[64, k] B[k, n], where k spans 32 bytes.
// Each warp has 16 rows, in the layout of mma.hpp with n / 8 accumulators side by side.
//
//     mma.begin();  mma.add(sums, a, b);  ...  mma.commit();  mma.wait(0);
#pragma once

#include <span>
#include <vector>

#include "ir/tile/mma.hpp"
#include "ir/tile/shared.hpp"

namespace ptxgen::tile {

inline constexpr int kGroupWarps = 4;
inline constexpr int kGroupThreads = kGroupWarps * dsl::kWarpSize;
inline constexpr int kGroupRows = kGroupWarps * kMmaRows;

/// The registers that each thread can have if a multiprocessor runs this many warps: each of its four schedulers has a
/// quarter of them.
constexpr int registers_available(int warps) { return std::min(255, 512 / ceil_div(warps, 4) / 8 * 8); }

/// On sm_90a, a group of producers can hand registers to the groups of consumers.
struct RegisterSplit {
  static bool is_on(const ptx::Target& target) { return ptx::find_form({ptx::Op::RaiseRegisters})->is_on(target); }

  RegisterSplit(int at_launch, int consumer_groups, int producer_needs)
      : producer(producer_needs),
        consumer(std::min((at_launch + (at_launch - producer) / consumer_groups) / 8 * 8, 240)) {}

  // Every warp begins with one of these.
  void enter_producer(dsl::Kernel& k) const { k.emit({ptx::Op::LowerRegisters}, {producer}); }
  void enter_consumer(dsl::Kernel& k) const { k.emit({ptx::Op::RaiseRegisters}, {consumer}); }

  int producer;
  int consumer;
};

/// A swizzled tile (see tile_loader.hpp) whose rows run along k, as the instruction names it.
class TileDescriptor {
 public:
  explicit TileDescriptor(const dsl::Ptr& tile) : start_(tile.address() >> 4 & 0x3FFF) {}

  /// From `bytes` further on: along a row, or down by a multiple of 8 rows.
  dsl::U64 at(int bytes) const;

 private:
  dsl::U32 start_;
};

class WarpgroupMma {
 public:
  using Sums = std::span<const dsl::Var>;
  static constexpr int kDepthBytes = 32;

  explicit WarpgroupMma(dsl::Kernel& kernel) : k_(kernel) {}

  /// After sums or fragments were last touched, and before the next product.
  void begin() const { k_.emit({ptx::Op::WarpgroupFence}); }

  /// For bf16. Until a `wait` covers it, the sums may not be read nor the tile refilled.
  void add(Sums sums, const FragmentA& a, const dsl::U64& b) const;

  /// For E4M3, whose sums keep only 14 bits. Unless they `continue_sums`, they start at zero.
  void add_bytes(Sums sums, const dsl::U64& a, const dsl::U64& b, bool continue_sums) const;

  void commit() const { k_.emit({ptx::Op::WarpgroupCommit}); }

  /// Until at most `pending` commits are unfinished.
  void wait(int pending) const { k_.emit({ptx::Op::WarpgroupWait}, {pending}); }

 private:
  void multiply(ptx::Op op, dsl::Type source, Sums sums, const std::vector<dsl::Value>& operands) const;

  dsl::Kernel& k_;
};

}  // namespace ptxgen::tile
