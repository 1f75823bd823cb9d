// Four neighbouring warps that multiply as one, asynchronously: D[64, n] += A[64, k] B[k, n], where k spans 32 bytes.
// Each warp has 16 rows, in the layout of mma.hpp with n / 8 accumulators side by side.
//
//     mma.begin();  mma.add(sums, a, b);  ...  mma.commit();  mma.wait(0);
#pragma once

#include <span>
#include <vector>

#include "ir/tile/mma.hpp"
#include "ir/tile/panels.hpp"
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

/// A tile in panels, as the instruction names it.
class TileDescriptor {
 public:
  /// One panel of 128 bytes, whose rows run along k.
  explicit TileDescriptor(const dsl::Ptr& tile) : TileDescriptor(tile, {8, kSwizzleBytes, kSwizzleBytes}, false) {}

  /// If it is `transposed`, its rows run along m or n.
  TileDescriptor(const dsl::Ptr& tile, const Panels& panels, bool transposed);

  /// From `bytes` further on: along a row, to another panel, or down by a multiple of 8 rows.
  dsl::U64 at(int bytes) const;

  bool transposed() const { return transposed_; }

 private:
  dsl::U32 start_;
  bool transposed_;
  std::uint32_t leading_field_, high_word_;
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

  /// The same for F16 or BF16 with both in shared memory, `a_bytes` and `b_bytes` into their tiles.
  void add(Sums sums, dsl::Type type, const TileDescriptor& a, int a_bytes, const TileDescriptor& b, int b_bytes) const;

  /// For E4M3, whose sums keep only 14 bits. Unless they `continue_sums`, they start at zero.
  void add_bytes(Sums sums, const dsl::U64& a, const dsl::U64& b, bool continue_sums) const;

  void commit() const { k_.emit({ptx::Op::WarpgroupCommit}); }

  /// Until at most `pending` commits are unfinished.
  void wait(int pending) const { k_.emit({ptx::Op::WarpgroupWait}, {pending}); }

  /// A loop whose last products are waited for at its end. That wait may not lie where a path around the loop joins, or
  /// ptxas moves reads of the sums above it.
  void loop(const dsl::Range& steps, const std::function<void(const dsl::Value&)>& body) const {
    k_.loop("steps", steps, body, [&] { wait(0); });
  }

 private:
  void multiply(ptx::Op op, dsl::Type source, Sums sums, const std::vector<dsl::Value>& operands) const;

  dsl::Kernel& k_;
};

}  // namespace ptxgen::tile
